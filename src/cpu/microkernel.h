#pragma once
#include <cstdint>
#include <vector>

#include "cpu/prefetch.h"
#include "cpu/workspace.h"

namespace ferrite::cpu {

/// The rows of a tile, over a run of the depth. A *word* is an f32, or a pair of bf16 along the depth.
struct RowRun {
  std::vector<Pointer> starts;
  int64_t word_stride;
  Value words;    // possibly none
  Value skipped;  // the words of the block that come before
  Prefetch next_rows;
};

/// The sums of one tile of a product, in registers.
class Microkernel {
 public:
  Microkernel(Builder& builder, DType element, int height, int vectors);

  /// Adds each row's word times a row of the panel, step by step.
  void add(const RowRun& rows, const Matrix& panel, const Prefetch& prefetch) const;
  void store(const Matrix& to, Value adds_to_it) const;

 private:
  Builder* builder_;
  DType element_;
  int lanes_;
  std::vector<std::vector<Variable>> sums_;  // by row and vector
};

}  // namespace ferrite::cpu
