#pragma once
#include <map>
#include <span>
#include <string>
#include <vector>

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
  /// `aligned`: whether every buffer starts at a multiple of kVectorBytes.
  MemoryCode(Writer& out, std::span<const Buffer> buffers, bool aligned)
      : out_(out), buffers_(buffers), aligned_(aligned) {}

  void load(std::span<Access> accesses);
  void store(std::span<Access> accesses);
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

    [[nodiscard]] const Access& first() const { return *elements.front().front(); }
  };

  [[nodiscard]] std::vector<Run> find_runs(std::span<Access> accesses) const;
  std::string address(int buffer, const Expr& offset);

  Writer& out_;
  std::span<const Buffer> buffers_;
  bool aligned_;
  std::map<int, Expr> staged_starts_;
};

}  // namespace ferrite::cuda
