#include "bridge/pending_program.h"

#include "bridge/interruptible.h"

namespace ferrite {

PendingProgram::PendingProgram(Graph graph, std::shared_ptr<Targets> targets, CompileOptions options) {
  struct Promises {
    std::promise<void> planned;
    std::promise<TorchProgram> program;
    bool is_planned = false;
  };
  const auto promises = std::make_shared<Promises>();
  planned_ = promises->planned.get_future();
  program_ = promises->program.get_future();
  options.stop = stop_.get_token();
  options.when_planned = [promises] {
    promises->is_planned = true;
    promises->planned.set_value();
  };
  run_in_background(
      [=, graph = std::move(graph), targets = std::move(targets), options = std::move(options)]() mutable {
        try {
          promises->program.set_value(TorchProgram(compile(std::move(graph), targets, options)));
        } catch (...) {
          promises->program.set_exception(std::current_exception());
          if (!promises->is_planned) promises->planned.set_exception(std::current_exception());
        }
      });
}

PendingProgram::PendingProgram(Program program, const std::shared_ptr<Targets>& targets, const Cache& cache) {
  std::promise<TorchProgram> promise;
  promise.set_value(TorchProgram(load(std::move(program), targets, cache)));
  program_ = promise.get_future();
}

void PendingProgram::wait_until_planned() {
  wait_for_work([&](auto patience) { return planned_.wait_for(patience); }, stop_);
  planned_.get();
}

const TorchProgram& PendingProgram::get() const {
  while (program_.wait_for(kPatience) != std::future_status::ready) raise_if_interrupted();
  return program_.get();
}

}  // namespace ferrite
