#include "bridge/pending_program.h"

#include "bridge/interruptible.h"

namespace ferrite {

PendingProgram::PendingProgram(Graph graph, std::shared_ptr<Targets> targets, CompileOptions options) {
  options.stop = stop_.get_token();
  const auto promise = std::make_shared<std::promise<TorchProgram>>();
  program_ = promise->get_future();
  run_in_background(
      [=, graph = std::move(graph), targets = std::move(targets), options = std::move(options)]() mutable {
        try {
          promise->set_value(TorchProgram(compile(std::move(graph), targets, options)));
        } catch (...) {
          promise->set_exception(std::current_exception());
        }
      });
}

PendingProgram::PendingProgram(Program program, const std::shared_ptr<Targets>& targets, const Cache& cache) {
  std::promise<TorchProgram> promise;
  promise.set_value(TorchProgram(load(std::move(program), targets, cache)));
  program_ = promise.get_future();
}

void PendingProgram::wait_interruptibly() {
  wait_for_work([&](auto patience) { return program_.wait_for(patience); }, stop_);
  std::ignore = get();
}

}  // namespace ferrite
