#pragma once
#include <cstdint>

#include "cpu/workspace.h"

namespace ferrite::cpu {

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

  /// Each step asks the cache for memory that a later tile needs, `prefetch_stride` bytes on from the last.
  Pointer prefetched;
  int64_t prefetch_stride;
};

/// Keeps the tile's sums in registers, and adds to them each row's word times a row of the panel.
void multiply(const Tile& tile);

}  // namespace ferrite::cpu
