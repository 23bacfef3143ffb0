#pragma once
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "runtime/executable.h"

namespace ferrite::fake {

/// Hands out the block of a size that was freed last, as a caching allocator does. Freed blocks are overwritten.
class Pool {
 public:
  std::shared_ptr<uint64_t> take(int64_t count);

 private:
  struct Blocks {
    std::vector<std::vector<uint64_t>> all;
    std::map<int64_t, std::vector<uint64_t*>> free;
  };
  std::shared_ptr<Blocks> blocks_ = std::make_shared<Blocks>();
};

/// A dense vector of i64.
struct Vector {
  std::shared_ptr<uint64_t> first;
  int64_t count = 0;

  [[nodiscard]] std::span<uint64_t> elements() const { return {first.get(), static_cast<size_t>(count)}; }
};

/// A host whose products and extern calls mix two vectors, as the fake driver's kernel does. Of the callees,
/// "recordable" can be recorded, "waits" cannot, and "lies" fails when it is.
class Machine {
 public:
  Vector make(int64_t count) { return {user_pool_.take(count), count}; }
  /// The first `handed_out` outputs are for the user.
  std::vector<Vector> run(const Executable& executable, std::vector<Vector> inputs, int handed_out = 1);
  void give_up_scratch() { scratch_pool_ = std::make_shared<Pool>(); }

  bool has_steady_memory = true;

 private:
  class RunHost;

  Pool user_pool_;
  Pool steady_pool_;
  std::shared_ptr<Pool> scratch_pool_ = std::make_shared<Pool>();
  int64_t draws_ = 0;
};

std::unique_ptr<Executable> load(Program program, bool replays);

}  // namespace ferrite::fake
