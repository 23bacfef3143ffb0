#include "bridge/interruptible.h"

#include <pybind11/pybind11.h>
#include <unistd.h>

#include <chrono>
#include <future>
#include <thread>
#include <utility>
#include <vector>

namespace py = pybind11;

namespace ferrite {
namespace {

struct Abandoned {
  pid_t process;
  std::future<void> done;
};

/// Guarded by the GIL.
std::vector<Abandoned>& abandoned() {
  static std::vector<Abandoned> all;
  return all;
}

}  // namespace

void run_interruptibly(std::function<void(std::stop_token)> work) {
  constexpr std::chrono::milliseconds kPatience(20);
  std::packaged_task<void(std::stop_token)> task(std::move(work));
  std::future<void> done = task.get_future();
  std::jthread worker(std::move(task));
  const auto is_done = [&] {
    const py::gil_scoped_release without_gil;
    return done.wait_for(kPatience) == std::future_status::ready;
  };
  while (!is_done()) {
    if (PyErr_CheckSignals() == 0) continue;
    worker.request_stop();
    worker.detach();
    abandoned().push_back({getpid(), std::move(done)});
    throw py::error_already_set();
  }
  done.get();
}

void raise_if_interrupted() {
  const py::gil_scoped_acquire with_gil;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

void finish_abandoned_work() {
  for (const Abandoned& work : std::exchange(abandoned(), {})) {
    if (work.process == getpid()) work.done.wait();  // a forked child has none of its parent's threads
  }
}

}  // namespace ferrite
