#include "bridge/replay_memory.h"

#include <ATen/ops/empty.h>
#include <c10/core/AllocatorConfig.h>
#include <c10/core/Event.h>
#include <c10/core/StreamGuard.h>
#include <pybind11/pybind11.h>

#include <bit>
#include <chrono>
#include <thread>
#include <unordered_map>
#include <utility>

#include "bridge/python_values.h"
#include "runtime/cuda_driver.h"

namespace py = pybind11;

namespace ferrite {
namespace {

/// A pool may hold this many times the most that one recording has added to it, and this much more.
constexpr int64_t kMostMultiple = 3;
constexpr int64_t kSlackBytes = int64_t{64} << 20;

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

/// A private pool of PyTorch's allocator, whose free blocks stay mapped and go to nobody else.
class ReplayMemory::Pool {
 public:
  explicit Pool(c10::Device device) : pool_(from_python(helper("ScratchPool")(int{device.index()}))) {}
  Pool(const Pool&) = delete;
  Pool(Pool&&) = delete;
  Pool& operator=(const Pool&) = delete;
  Pool& operator=(Pool&&) = delete;

  ~Pool() {
    const CudaDriver::RelaxedCapture relaxed(CudaDriver::get());
    if (last_launch_.was_marked_for_recording())
      CudaDriver::get().function<void*>("cuEventSynchronize")(last_launch_.eventId());
  }

  [[nodiscard]] py::object python() const { return to_python(pool_); }

  /// Returns by how much.
  int64_t grow_to(int64_t bytes) { return bytes - std::exchange(bytes_, bytes); }

  void note_launch(c10::Stream stream) {
    const std::scoped_lock lock(mutex_);
    last_launch_.record(stream);
  }

 private:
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

ReplayMemory& ReplayMemory::of(c10::Stream stream) {
  static std::mutex mutex;
  static auto* const all = new std::unordered_map<c10::Stream, ReplayMemory>;
  const std::scoped_lock lock(mutex);
  return all->try_emplace(stream, stream).first->second;
}

ReplayMemory::ReplayMemory(c10::Stream stream)
    : stream_(stream), steady_stream_(new_stream(stream.device())), capture_stream_(new_stream(stream.device())) {}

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

  std::string failure = "another memory pool is in use";
  const py::cpp_function capture([&]() -> int64_t {
    try {
      // A thread that has just let go of the GIL may be on its way to such a call.
      std::this_thread::sleep_for(std::chrono::microseconds(200));
      const c10::StreamGuard guard(capture_stream_);
      work();
      return std::bit_cast<int64_t>(at::empty({1}, at::dtype(at::kByte).device(stream_.device())).const_data_ptr());
    } catch (const std::exception& error) {
      failure = error.what();
      return 0;
    }
  });
  const auto bytes = pool->python().attr("serve")(capture).cast<int64_t>();
  if (bytes == 0) {
    py::module_::import("ferrite._captured").attr("log").attr("info")("A CUDA graph cannot be recorded: %s", failure);
    throw Error(failure);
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
