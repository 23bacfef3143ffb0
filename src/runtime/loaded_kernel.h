#pragma once
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "program/cpu_code.h"
#include "runtime/team.h"
#include "support/error.h"

namespace ferrite {

struct GridLaunch;
/// Takes a GPU kernel's launches in place of the stream.
using Detour = std::function<void(const GridLaunch&)>;

struct LaunchRequest {
  std::span<int64_t> arguments;  // laid out as kernel/kernel.h says
  int64_t tasks;                 // positive; see KernelVariant
  int64_t group;
  ThreadPool pool;  // on a CPU
  void* stream;     // on a GPU
  const Detour* detour = nullptr;
};

/// A CPU kernel met an index that was out of range. It accessed nothing out of range, and its outputs are garbage.
class IndexError : public Error {
 public:
  explicit IndexError(const std::string& message, IndexFault found = {}, size_t failed_launch = 0)
      : Error(message), fault(found), launch(failed_launch) {}

  IndexFault fault;
  size_t launch;  // of those that were made together
};

/// A kernel's code, ready to run from any thread. Destroying it frees the code.
class LoadedKernel {
 public:
  LoadedKernel() = default;
  LoadedKernel(const LoadedKernel&) = delete;
  LoadedKernel(LoadedKernel&&) = delete;
  LoadedKernel& operator=(const LoadedKernel&) = delete;
  LoadedKernel& operator=(LoadedKernel&&) = delete;
  virtual ~LoadedKernel() = default;

  virtual void launch(const LaunchRequest& request) const = 0;
  /// Runs independent launches as one, with code that was scheduled for that.
  virtual void launch_batch(std::span<const LaunchRequest> requests) const = 0;
};

/// Runs CPU kernels one after the other, each for the request at its position, in one parallel region.
void launch_in_turn(std::span<const LoadedKernel* const> kernels, std::span<const LaunchRequest> requests);

std::unique_ptr<LoadedKernel> load_cpu_kernel(const std::string& code);
std::unique_ptr<LoadedKernel> load_cuda_kernel(const std::string& code, int device);

}  // namespace ferrite
