#pragma once
#include <cstdint>
#include <functional>

#include "cpu/workspace.h"

namespace ferrite::cpu {

/// What each step along the depth asks the cache for, on behalf of a later tile. It may be empty.
using Prefetch = std::function<Pointer(Value step)>;

inline constexpr int kRowsInTurn = 8;
/// Goes along that many rows at once, by `elements` in each step.
Prefetch prefetch_along(Pointer first, Value row_stride, int elements);
/// Takes the same `line` of one row after the other, or the last of rows that have fewer.
Prefetch prefetch_across(Pointer first, Value row_stride, Value row_length, Value line);

/// The operands of one tile of a product. A *word* is an f32, or a pair of bf16 along the depth.
struct Tile {
  int height;
  int vectors;
  DType element;
  Value words;  // along the depth; possibly none

  Pointer rows;
  Value row_stride;     // in the elements of `rows`
  int64_t word_stride;  // in words
  Matrix panel;         // of words

  Matrix sums;
  Value adds_to_sums;  // rather than overwriting them

  Prefetch prefetch;
};

/// Keeps the tile's sums in registers, and adds to them each row's word times a row of the panel.
void multiply(const Tile& tile);

}  // namespace ferrite::cpu
