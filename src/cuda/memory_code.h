#pragma once
#include <map>
#include <span>
#include <string>
#include <vector>

#include "cuda/schedule.h"
#include "cuda/writer.h"
#include "kernel/kernel.h"

namespace ferrite::cuda {

/// One thread's access to one element.
struct Access {
  int buffer;
  Expr offset;
  std::string condition;
  std::string value;  // given for a store, and found for a load
};

/// Writes accesses with the fewest instructions. Those under one condition whose offsets are provably consecutive and
/// aligned become one, whichever points or statements they come from.
class MemoryCode {
 public:
  MemoryCode(Writer& out, std::span<const Buffer> buffers, const Schedule& schedule)
      : out_(out), buffers_(buffers), schedule_(schedule) {}

  void load(std::span<Access> accesses);
  void store(std::span<Access> accesses);
  void prefetch(std::span<Access> accesses);
  /// From now on, what is loaded a second time comes from the registers of the first, under a new name. What follows
  /// from it is then computed again, and needs no registers in between.
  void rename_loaded() { ++generation_; }
  /// Combines the value by `op` with the element in memory, atomically.
  void accumulate(ScalarOp op, const Access& access);

  /// From now on, stores to `buffer` go to shared memory, which mirrors `capacity` elements from offset `start`.
  void stage(int buffer, const Expr& start, int64_t capacity);
  /// Has the block's `threads` copy out the first `count` elements of what was staged.
  void flush(const Expr& count, int threads);

 private:
  /// One instruction. `elements[k]` are the accesses to its k-th element.
  struct Run {
    std::vector<std::vector<Access*>> elements;
    bool is_aligned = true;

    [[nodiscard]] const Access& first() const { return *elements.front().front(); }
  };

  [[nodiscard]] std::vector<Run> find_runs(std::span<Access> accesses, bool may_shift) const;
  std::string load_words(const Run& run, int bytes);
  std::string address(int buffer, const Expr& offset);

  Writer& out_;
  std::span<const Buffer> buffers_;
  const Schedule& schedule_;
  int generation_ = 0;
  std::map<std::string, int> generations_;  // in which each load came first
  std::map<int, Expr> staged_starts_;
};

}  // namespace ferrite::cuda
