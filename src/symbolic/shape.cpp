#include "symbolic/shape.h"

#include <algorithm>
#include <functional>

#include "support/ranges.h"
#include "symbolic/division.h"
#include "symbolic/translate.h"

namespace ferrite {

Expr product(std::span<const Expr> sizes) {
  Expr result = 1;
  for (const Expr& size : sizes) result = result * size;
  return result;
}

Expr dot(std::span<const Expr> index, std::span<const Expr> strides) {
  Expr result;
  for (size_t d = 0; d < index.size(); ++d) result = result + index[d] * strides[d];
  return result;
}

Index identity_index(std::span<const Expr> sizes) {
  return mapped(sequence(0, length(sizes)), [&](int d) { return Expr::index(d, sizes[d]); });
}

Index substitute(const Index& map, std::span<const Expr> indices) {
  return mapped(map, [&](const Expr& coordinate) { return substitute(coordinate, indices); });
}

Shape permuted(const Shape& sizes, const Order& order) {
  return mapped(order, [&](int d) { return sizes[d]; });
}

Shape dense_strides(const Shape& sizes, const Order& order) {
  Shape strides(sizes.size());
  Expr stride = 1;
  for (int k = length(order) - 1; k >= 0; --k) {
    strides[order[k]] = stride;
    stride = stride * sizes[order[k]];
  }
  return strides;
}

Shape contiguous_strides(const Shape& sizes) { return dense_strides(sizes, sequence(0, length(sizes))); }

Order order_by_strides(const Shape& strides) {
  const std::vector<int64_t> estimates = mapped(strides, estimate);
  Order order = sequence(0, length(strides));
  std::ranges::stable_sort(order, std::greater(), [&](int d) { return estimates[d]; });
  return order;
}

bool same_strides(const Shape& sizes, const Shape& a, const Shape& b) {
  return std::ranges::all_of(sequence(0, length(sizes)), [&](int d) { return sizes[d] == 1 || a[d] == b[d]; });
}

bool is_dense(const Shape& sizes, const Shape& strides) {
  return same_strides(sizes, strides, dense_strides(sizes, order_by_strides(strides)));
}

Expr span_of(const Shape& sizes, const Shape& strides) {
  return dot(mapped(sizes, [](const Expr& size) { return size - 1; }), strides) + 1;
}

Index unravel(const Expr& position, const Shape& sizes, const Order& order) {
  const Shape strides = dense_strides(sizes, order);
  Index index(sizes.size());
  Expr above;
  for (int d : order) {
    if (sizes[d] == 1) continue;
    const Expr through = position / strides[d];
    index[d] = through - above * sizes[d];
    above = through;
  }
  return index;
}

Index unravel(const Expr& position, const Shape& sizes) { return unravel(position, sizes, sequence(0, length(sizes))); }

}  // namespace ferrite
