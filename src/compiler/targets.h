#pragma once
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "kernel/backend.h"
#include "passes/costs.h"
#include "program/program.h"
#include "runtime/loaded_kernel.h"

namespace ferrite {

struct Target {
  Costs costs;
  std::unique_ptr<Backend> backend;
};

/// This machine's processors, and the kernels that are loaded on them. Safe to share between threads.
class Targets {
 public:
  explicit Targets(std::string nvrtc_library) : nvrtc_library_(std::move(nvrtc_library)) {}

  /// Throws if Ferrite has no code for `device`.
  const Target& of(Device device);

  /// Builds and loads a kernel, unless an equal one is still in use.
  std::shared_ptr<const LoadedKernel> kernel(const KernelRecipe& recipe);

 private:
  std::string nvrtc_library_;
  std::mutex mutex_;
  std::map<Device, Target> targets_;
  std::map<std::pair<Device, std::string>, std::weak_ptr<const LoadedKernel>> kernels_;
};

}  // namespace ferrite
