#include <array>
#include <limits>

#include "lowering/table.h"

namespace ferrite {
namespace {

/// Windows are unrolled, so larger ones are left to the library.
constexpr int64_t kLargestWindow = 25;

using Pair = std::array<int64_t, 2>;

Pair pair(const Call& call, int k) {
  const std::vector<int64_t> given = call.integers(k);
  only_if(!given.empty());
  return {given.front(), given.back()};
}

/// As in eager, the first greatest element wins, or else the last NaN.
Results max_pool(const Call& call) {
  const Tensor x = call.tensor(0);
  const Pair window = pair(call, 1);
  const Pair stride = call.integers(2).empty() ? window : pair(call, 2);
  const Pair padding = pair(call, 3);
  only_if(is_float(x.dtype()) && window[0] * window[1] <= kLargestWindow && pair(call, 4) == Pair{1, 1});

  const Shape& sizes = call.result().sizes;
  const int row = x.rank() - 2;
  const int column = x.rank() - 1;
  Index corner = identity_index(sizes);
  corner[row] = corner[row] * stride[0] - padding[0];
  corner[column] = corner[column] * stride[1] - padding[1];
  const auto position = [&](const Expr& r, const Expr& c) {
    return iota(call.builder(), x.device(), sizes, r * x.size(column) + c);
  };

  const Tensor outside = constant(call.builder(), call.result(), {-std::numeric_limits<double>::infinity()});
  Tensor greatest = widened(outside);
  Tensor winner = position(max(corner[row], 0), max(corner[column], 0));
  for (int64_t k = 0; k < window[0] * window[1]; ++k) {
    Index at = corner;
    at[row] = at[row] + k / window[1];
    at[column] = at[column] + k % window[1];
    const std::vector<Expr> guards{at[row], x.size(row) - at[row] - 1, at[column], x.size(column) - at[column] - 1};
    const Tensor element = widened(overlay(x, at, guards, outside));
    const Tensor is_greater = less(greatest, element);
    const Tensor wins = is_greater | unequal(element, element);
    winner = where(wins, position(at[row], at[column]), winner);
    greatest = maximum(greatest, element);
  }
  return {greatest, winner};
}

}  // namespace

void add_pooling(Table& table) { table.formulas("max_pool2d_with_indices", max_pool); }

}  // namespace ferrite
