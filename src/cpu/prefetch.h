#pragma once
#include <functional>

#include "cpu/notation.h"

namespace ferrite::cpu {

/// What each step of a microkernel asks the cache for, on behalf of a later tile. It may be empty.
using Prefetch = std::function<Pointer(Value step)>;

inline constexpr int kRowsInTurn = 8;

/// Goes along that many rows at once, by `elements` in each step.
inline Prefetch prefetch_along(Pointer first, Value row_stride, int elements) {
  return [=](Value step) {
    return step.builder->offset(first, ((step & (kRowsInTurn - 1)) * row_stride) + (step * elements));
  };
}

/// Takes the same `line` of one row after the other, or the last of rows that have fewer.
inline Prefetch prefetch_across(Pointer first, Value row_stride, Value row_length, Value line) {
  const Value column = min(line * (kCacheLineBytes / byte_size(first.dtype)), row_length - 1);
  const Pointer top = line.builder->offset(first, column);
  return [=](Value step) { return step.builder->offset(top, step * row_stride); };
}

}  // namespace ferrite::cpu
