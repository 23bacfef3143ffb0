#pragma once
#include <c10/core/Stream.h>

#include <functional>
#include <memory>
#include <mutex>

#include "runtime/host.h"

namespace ferrite {

/// The memory of the replays on one stream of the user's.
///
/// PyTorch's allocator keeps each stream's blocks apart, so a stream of our own, on which nothing ever runs, names
/// a kind of memory. All of it is used in the order of the user's stream.
class ReplayMemory {
 public:
  /// Whether PyTorch's caching allocator is in use.
  static bool is_available();
  /// Whether this thread is inside `record`.
  static bool is_recording();
  /// It is never destroyed.
  static ReplayMemory& of(c10::Stream stream);

  explicit ReplayMemory(c10::Stream stream);

  // See ReplayHost.
  void allocate_steadily(const std::function<void()>& work) const;
  Scratch record(const std::function<void()>& work);
  void note_launch(void* scratch_memory) const;

 private:
  class Pool;

  c10::Stream stream_;
  c10::Stream steady_stream_;

  std::mutex mutex_;
  /// Where the current pool is held, for as long as any recording lives.
  std::weak_ptr<std::shared_ptr<Pool>> holder_;
  int64_t most_bytes_ = 0;
};

}  // namespace ferrite
