#pragma once
#include <future>
#include <memory>
#include <stop_token>

#include "bridge/torch_program.h"
#include "compiler/compile.h"

namespace ferrite {

/// A program that may still be compiling on another thread. That stops when its last holder lets go.
class PendingProgram {
 public:
  /// Starts to compile. It needs the GIL.
  PendingProgram(Graph graph, std::shared_ptr<Targets> targets, CompileOptions options);
  /// A program from the cache.
  PendingProgram(Program program, const std::shared_ptr<Targets>& targets, const Cache& cache);
  PendingProgram(const PendingProgram&) = delete;
  PendingProgram(PendingProgram&&) = delete;
  PendingProgram& operator=(const PendingProgram&) = delete;
  PendingProgram& operator=(PendingProgram&&) = delete;
  ~PendingProgram() { stop_.request_stop(); }

  /// Waits until only kernels are left to build, and throws what the compile has thrown so far. It needs the GIL, and
  /// Ctrl-C stops the compile.
  void wait_until_planned();
  /// Waits, and throws what the compile or a signal handler has thrown. The caller does not hold the GIL.
  [[nodiscard]] const TorchProgram& get() const;
  /// The same, for a thread that is to leave Python alone.
  [[nodiscard]] const TorchProgram& get_quietly() const { return program_.get(); }

 private:
  std::stop_source stop_;
  std::shared_future<void> planned_;
  std::shared_future<TorchProgram> program_;
};

}  // namespace ferrite
