#pragma once
#include <future>
#include <memory>
#include <stop_token>

#include "bridge/torch_program.h"
#include "compiler/compile.h"

namespace ferrite {

/// A program that may still be compiling on another thread. Dropping it stops that.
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

  /// Waits, and throws what the compile has thrown.
  [[nodiscard]] const TorchProgram& get() const { return program_.get(); }
  /// The same, for a caller who holds the GIL and may press Ctrl-C.
  void wait_interruptibly();

 private:
  std::stop_source stop_;
  std::shared_future<TorchProgram> program_;
};

}  // namespace ferrite
