#include "lowering/table.h"
#include "support/ranges.h"
#include "symbolic/division.h"

namespace ferrite {
namespace {

Tensor flip(const Call& call) {
  const Tensor x = call.tensor(0);
  Index at = identity_index(x.sizes());
  for (int d : call.dimensions(1, x.rank())) at[d] = x.size(d) - 1 - at[d];
  return reindex(x, x.sizes(), std::move(at));
}

Tensor roll(const Call& call) {
  const std::vector<Expr> shifts = call.exprs(1);
  std::vector<int> dimensions = call.dimensions(2, call.type(0).rank());
  Tensor x = dimensions.empty() ? reshape(call.tensor(0), {product(call.type(0).sizes)}) : call.tensor(0);
  if (dimensions.empty()) dimensions = {0};
  only_if(shifts.size() == dimensions.size());
  // Two pieces are contiguous, where a remainder in the index would take a gather.
  for (int k = 0; k < length(shifts); ++k) {
    const int d = dimensions[k];
    const Expr shift = shifts[k] % x.size(d);
    if (shift == 0) continue;
    const Tensor front =
        place(narrow(x, d, x.size(d) - shift, shift), d, 0, 1, broadcast(scalar_like(x, {Expr(0)}), x.sizes()));
    x = place(narrow(x, d, 0, x.size(d) - shift), d, shift, 1, front);
  }
  return reshape(x, call.result().sizes);
}

Tensor repeat(const Call& call) {
  const Tensor x = call.tensor(0);
  Index at = identity_index(call.result().sizes);
  at.erase(at.begin(), at.end() - x.rank());
  for (int d = 0; d < x.rank(); ++d) at[d] = at[d] % x.size(d);
  return reindex(x, call.result().sizes, std::move(at));
}

Tensor triangle(const Call& call, int side) {
  const Index at = identity_index(call.result().sizes);
  // Past this, a diagonal lies outside any tensor, and the guard below could overflow.
  constexpr int64_t kFar = int64_t{1} << 60;
  const Expr diagonal = min(max(call.expr(1), -kFar), kFar);
  return overlay(call.tensor(0), at, {(at.back() - at[at.size() - 2] - diagonal) * side}, call.zeros());
}

/// Splits the dimensions from `first` on into `pieces`, and puts those in `order`.
Tensor shuffle(const Call& call, int first, const Shape& pieces, const Order& order) {
  Shape sizes = pieces;
  const Shape& own = call.type(0).sizes;
  sizes.insert(sizes.begin(), own.begin(), own.begin() + first);
  Order all = sequence(0, first);
  for (int d : order) all.push_back(first + d);
  return reshape(permute(reshape(call.tensor(0), sizes), all), call.result().sizes);
}

Tensor pixel_shuffle(const Call& call) {
  const int channel = call.result().rank() - 3;
  const Shape& own = call.type(0).sizes;
  const Expr& factor = call.expr(1);
  return shuffle(call, channel, {call.result().sizes[channel], factor, factor, own[channel + 1], own[channel + 2]},
                 {0, 3, 1, 4, 2});
}

Tensor pixel_unshuffle(const Call& call) {
  const int channel = call.result().rank() - 3;
  const Shape& sizes = call.result().sizes;
  const Expr& factor = call.expr(1);
  return shuffle(call, channel, {call.type(0).sizes[channel], sizes[channel + 1], factor, sizes[channel + 2], factor},
                 {0, 2, 4, 1, 3});
}

Tensor channel_shuffle(const Call& call) {
  const Shape& sizes = call.result().sizes;
  Index at = identity_index(sizes);
  const Expr& groups = call.expr(1);
  at.at(1) = at[1] % groups * (sizes[1] / groups) + at[1] / groups;
  return reindex(call.tensor(0), sizes, std::move(at));
}

}  // namespace

void add_rearrangements(Table& table) {
  table.formula("flip prims::rev", flip);
  table.formula("roll", roll);
  table.formula("repeat", repeat);
  table.formula("triu", [](const Call& call) { return triangle(call, 1); });
  table.formula("tril", [](const Call& call) { return triangle(call, -1); });
  table.formula("pixel_shuffle", pixel_shuffle);
  table.formula("pixel_unshuffle", pixel_unshuffle);
  table.formula("channel_shuffle", channel_shuffle);
  table.formula("prims::reshape prims::collapse",
                [](const Call& call) { return reshape(call.tensor(0), call.result().sizes); });
}

}  // namespace ferrite
