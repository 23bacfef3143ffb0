#include "bridge/interruptible.h"

#include <pybind11/pybind11.h>
#include <unistd.h>

#include <thread>
#include <utility>
#include <vector>

namespace py = pybind11;

namespace ferrite {
namespace {

struct Work {
  pid_t process;
  std::shared_future<void> done;

  /// A forked child has none of its parent's threads.
  [[nodiscard]] bool is_over() const {
    return process != getpid() || done.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }
};

/// Guarded by the GIL.
std::vector<Work>& started() {
  static std::vector<Work> all;
  return all;
}

}  // namespace

std::shared_future<void> run_in_background(std::function<void()> work) {
  // The future keeps its task, which is to let go of what `work` holds.
  std::packaged_task<void()> task([work = std::move(work)]() mutable { std::exchange(work, nullptr)(); });
  std::erase_if(started(), std::mem_fn(&Work::is_over));
  started().push_back({getpid(), task.get_future()});
  std::thread(std::move(task)).detach();
  return started().back().done;
}

void wait_for_work(const std::function<std::future_status(std::chrono::milliseconds)>& wait_for,
                   std::stop_source& stop) {
  const auto is_done = [&] {
    const py::gil_scoped_release without_gil;
    return wait_for(kPatience) == std::future_status::ready;
  };
  while (!is_done()) {
    if (PyErr_CheckSignals() == 0) continue;
    stop.request_stop();
    throw py::error_already_set();
  }
}

void run_interruptibly(std::function<void(std::stop_token)> work) {
  std::stop_source stop;
  const auto done = run_in_background([work = std::move(work), token = stop.get_token()] { work(token); });
  wait_for_work([&](auto patience) { return done.wait_for(patience); }, stop);
  done.get();
}

void finish_background_work() {
  const std::vector<Work> all = started();
  const py::gil_scoped_release without_gil;
  for (const Work& work : all) {
    if (!work.is_over()) work.done.wait();
  }
}

void raise_if_interrupted() {
  const py::gil_scoped_acquire with_gil;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

}  // namespace ferrite
