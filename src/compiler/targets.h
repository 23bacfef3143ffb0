#pragma once
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "cache/cache.h"
#include "kernel/backend.h"
#include "passes/costs.h"
#include "program/program.h"
#include "runtime/loaded_kernel.h"

namespace ferrite {

struct Target {
  Costs costs;
  std::unique_ptr<Backend> backend;
  std::string description;  // of all that the code depends on
};

/// This machine's processors, and the kernels that are loaded on them. Safe to share between threads.
class Targets {
 public:
  /// `cuda_version`, such as "13.0", says which NVRTC to load.
  explicit Targets(std::string cuda_version, bool allows_avx512 = true)
      : cuda_version_(std::move(cuda_version)), allows_avx512_(allows_avx512) {}

  /// Throws if Ferrite has no code for `device`.
  const Target& of(Device device);

  /// Loads a kernel, unless an equal one is still in use, and builds it unless `cache` has it.
  std::shared_ptr<const LoadedKernel> kernel(const KernelRecipe& recipe, const Cache& cache);

 private:
  std::string cuda_version_;
  bool allows_avx512_;
  std::mutex mutex_;
  std::map<Device, Target> targets_;
  std::map<std::pair<Device, std::string>, std::weak_ptr<const LoadedKernel>> kernels_;
  size_t live_kernels_ = 0;  // when they were last counted
};

}  // namespace ferrite
