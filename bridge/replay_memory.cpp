#include "bridge/replay_memory.h"

#include <c10/core/AllocatorConfig.h>
#include <c10/core/Event.h>
#include <c10/core/StreamGuard.h>
#include <c10/util/ScopeExit.h>
#include <pybind11/pybind11.h>

#include <bit>
#include <chrono>
#include <thread>
#include <unordered_map>
#include <utility>

#include "bridge/allocation.h"
#include "bridge/python_values.h"
#include "runtime/cuda_driver.h"

namespace py = pybind11;

namespace ferrite {
namespace {

/// A pool may hold this many times the most that one recording has added to it, and this much more.
constexpr int64_t kMostMultiple = 3;
constexpr int64_t kSlackBytes = int64_t{64} << 20;

thread_local bool thread_is_recording = false;

py::object helper(const char* name) { return py::module_::import("ferrite._scratch_pool").attr(name); }

c10::Stream new_stream(c10::Device device) {
  constexpr unsigned kNonBlocking = 1;
  const CudaDriver& driver = CudaDriver::get();
  const CudaDriver::ContextScope scope(driver, driver.primary_context(device.index()));
  void* handle = nullptr;
  driver.call("cuStreamCreate", &handle, kNonBlocking);
  // PyTorch knows a stream that is not its own by its handle.
  return c10::Stream(c10::Stream::UNSAFE, device, std::bit_cast<c10::StreamId>(handle));
}

/// Before it unmaps such a segment, the allocator waits only for the stream that it was allocated for.
bool segments_are_expandable() { return c10::CachingAllocator::AcceleratorAllocatorConfig::use_expandable_segments(); }

}  // namespace

/// A private pool of PyTorch's allocator, whose free blocks stay mapped and go to nobody else. It has its own capture
/// stream, since a library may keep a workspace for each stream, which would lie in the first pool that served it.
class ReplayMemory::Pool {
 public:
  explicit Pool(c10::Device device)
      : stream_(new_stream(device)), pool_(from_python(helper("ScratchPool")(int{device.index()}))) {
    to_python(pool_).attr("begin")();
    to_python(pool_).attr("end")();
  }
  Pool(const Pool&) = delete;
  Pool(Pool&&) = delete;
  Pool& operator=(const Pool&) = delete;
  Pool& operator=(Pool&&) = delete;

  ~Pool() {
    const CudaDriver::RelaxedCapture relaxed(CudaDriver::get());
    if (last_launch_.was_marked_for_recording())
      CudaDriver::get().function<void*>("cuEventSynchronize")(last_launch_.eventId());
  }

  /// Runs `work` for ReplayHost::record, and returns the pool's bytes. It needs the GIL.
  int64_t serve(const std::function<void()>& work) {
    const py::object pool = to_python(pool_);
    int64_t probe = 0;
    {
      pool.attr("begin")();
      thread_is_recording = true;
      const auto ending = c10::make_scope_exit([&] {
        thread_is_recording = false;
        pool.attr("end")();
        pool.attr("release")();
      });
      // A thread that has just let go of the GIL may be on its way to synchronize the device.
      std::this_thread::sleep_for(std::chrono::microseconds(200));
      const c10::StreamGuard guard(stream_);
      work();
      probe = std::bit_cast<int64_t>(allocate_tensor({1}, {1}, at::kByte, stream_.device()).const_data_ptr());
    }
    const auto bytes = pool.attr("count_bytes")(probe).cast<int64_t>();
    check(bytes > 0, "another memory pool is in use");
    return bytes;
  }

  /// Returns by how much.
  int64_t grow_to(int64_t bytes) { return bytes - std::exchange(bytes_, bytes); }

  void note_launch(c10::Stream stream) {
    const std::scoped_lock lock(mutex_);
    last_launch_.record(stream);
  }

 private:
  c10::Stream stream_;
  c10::IValue pool_;
  int64_t bytes_ = 0;
  std::mutex mutex_;
  c10::Event last_launch_{c10::kCUDA};
};

bool ReplayMemory::is_available() {
  static const bool kIsAvailable = [] {
    const py::gil_scoped_acquire with_gil;
    return helper("allocator_caches")().cast<bool>();
  }();
  return kIsAvailable;
}

bool ReplayMemory::is_recording() { return thread_is_recording; }

ReplayMemory& ReplayMemory::of(c10::Stream stream) {
  static std::mutex mutex;
  static auto* const all = new std::unordered_map<c10::Stream, ReplayMemory>;
  const std::scoped_lock lock(mutex);
  return all->try_emplace(stream, stream).first->second;
}

ReplayMemory::ReplayMemory(c10::Stream stream) : stream_(stream), steady_stream_(new_stream(stream.device())) {}

void ReplayMemory::allocate_steadily(const std::function<void()>& work) const {
  const c10::StreamGuard guard(segments_are_expandable() ? stream_ : steady_stream_);
  work();
}

Scratch ReplayMemory::record(const std::function<void()>& work) {
  const std::scoped_lock lock(mutex_);
  // While any stream is captured, `torch.cuda.synchronize()` fails in all threads. The GIL keeps them from calling it.
  const py::gil_scoped_acquire with_gil;
  std::shared_ptr<std::shared_ptr<Pool>> holder = holder_.lock();
  if (!holder) holder_ = holder = std::make_shared<std::shared_ptr<Pool>>();
  if (*holder == nullptr) *holder = std::make_shared<Pool>(stream_.device());
  const std::shared_ptr<Pool> pool = *holder;

  int64_t bytes = 0;
  try {
    bytes = pool->serve(work);
  } catch (const std::exception& error) {
    const auto* of_python = dynamic_cast<const py::error_already_set*>(&error);
    if (of_python != nullptr && !of_python->matches(PyExc_Exception)) throw;
    py::module_::import("ferrite._captured")
        .attr("log")
        .attr("info")("A CUDA graph cannot be recorded: %s", error.what());
    throw Error(error.what());
  }

  // Blocks of one size do not serve a larger one, so a pool that has seen many sizes is given up for a new one.
  // The limit then rises, in case the recordings that are in use need all of it.
  most_bytes_ = std::max(most_bytes_, (kMostMultiple * pool->grow_to(bytes)) + kSlackBytes);
  if (bytes > most_bytes_) {
    *holder = nullptr;
    most_bytes_ += most_bytes_ / 2;
  }
  return {holder, pool};
}

void ReplayMemory::note_launch(void* scratch_memory) const {
  if (segments_are_expandable()) static_cast<Pool*>(scratch_memory)->note_launch(stream_);
}

}  // namespace ferrite
