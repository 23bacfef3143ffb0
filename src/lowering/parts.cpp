#include "lowering/parts.h"

#include <algorithm>

#include "symbolic/bounds.h"

namespace ferrite {
namespace {

/// Counts a negative position from the end.
Expr from_front(const Expr& position, const Expr& size) {
  if (provably_nonnegative(position)) return position;
  return position + (provably_nonnegative(-position - 1) ? size : size * min(max(-position, 0), 1));
}

}  // namespace

Slice Slice::of_range(const Call& call, const Shape& whole, int first) {
  const int dimension = call.dimension(first, static_cast<int>(whole.size()));
  const Expr start = call.is_given(first + 1) ? max(from_front(call.expr(first + 1), whole[dimension]), 0) : 0;
  return {dimension, start, call.expr(first + 3)};
}

Slice Slice::of_index(const Call& call, const Shape& whole, int first) {
  const int dimension = call.dimension(first, static_cast<int>(whole.size()));
  const Expr& index = call.expr(first + 1);
  // Tracing has checked the range of any other index.
  only_if(!call.environment().depends_on_data(index));
  return {dimension, from_front(index, whole[dimension]), 1, true};
}

Index Slice::coordinates(const Shape& part) const {
  Index at = identity_index(part);
  if (drops_dimension) at.insert(at.begin() + dimension, 0);
  at[dimension] = start + at[dimension] * step;
  return at;
}

Tensor Slice::placed(const Tensor& part, const Tensor& whole) const {
  Shape sizes = part.sizes();
  if (drops_dimension) sizes.insert(sizes.begin() + dimension, 1);
  return place(reshape(part, sizes), dimension, start, step, whole);
}

Diagonal Diagonal::of(const Call& call, const Shape& whole, int first) {
  const auto rank = static_cast<int>(whole.size());
  return {call.integer(first), call.dimension(first + 1, rank), call.dimension(first + 2, rank)};
}

Index Diagonal::coordinates(const Shape& part) const {
  Index at = identity_index(part);
  const Expr along = at.back();
  at.pop_back();
  for (int d : {std::min(rows, columns), std::max(rows, columns)}) {
    at.insert(at.begin() + d, along + std::max<int64_t>(d == rows ? -offset : offset, 0));
  }
  return at;
}

Tensor Diagonal::placed(const Tensor& part, const Tensor& whole) const {
  Index at = identity_index(whole.sizes());
  const Expr distance = at[columns] - at[rows] - offset;
  at.push_back(at[offset < 0 ? columns : rows]);
  for (int d : {std::max(rows, columns), std::min(rows, columns)}) at.erase(at.begin() + d);
  return overlay(cast(part, whole.dtype()), at, {distance, -distance}, whole);
}

}  // namespace ferrite
