#pragma once
#include <span>
#include <vector>

#include "symbolic/expr.h"

namespace ferrite {

/// One expression per dimension: sizes, strides or the coordinates of an element.
using Shape = std::vector<Expr>;
using Index = std::vector<Expr>;
/// Dimension numbers, from the slowest-varying to the fastest.
using Order = std::vector<int>;

Expr product(std::span<const Expr> sizes);
Expr dot(std::span<const Expr> index, std::span<const Expr> strides);

/// `i0, i1, ...` over `sizes`.
Index identity_index(std::span<const Expr> sizes);
Index substitute(const Index& map, std::span<const Expr> indices);

Shape permuted(const Shape& sizes, const Order& order);
Shape dense_strides(const Shape& sizes, const Order& order);
Shape contiguous_strides(const Shape& sizes);
Order order_by_strides(const Shape& strides);

/// Whether the strides agree on every dimension that has more than one element.
bool same_strides(const Shape& sizes, const Shape& a, const Shape& b);

/// Whether the elements fill their span, each in a place of its own.
bool is_dense(const Shape& sizes, const Shape& strides);

/// The number of elements from the first to the last one addressed. Meaningless for an empty tensor.
Expr span_of(const Shape& sizes, const Shape& strides);

/// The coordinates of the element at `position` when dimensions `order` of `sizes` are walked; other coordinates are 0.
Index unravel(const Expr& position, const Shape& sizes, const Order& order);
Index unravel(const Expr& position, const Shape& sizes);

}  // namespace ferrite
