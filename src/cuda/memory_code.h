#pragma once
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

 private:
  /// One instruction. `elements[k]` are the accesses to its k-th element.
  struct Run {
    std::vector<std::vector<Access*>> elements;

    [[nodiscard]] const Access& first() const { return *elements.front().front(); }
  };

  [[nodiscard]] std::vector<Run> find_runs(std::span<Access> accesses) const;
  std::string address(const Access& access);

  Writer& out_;
  std::span<const Buffer> buffers_;
  bool aligned_;
};

}  // namespace ferrite::cuda
