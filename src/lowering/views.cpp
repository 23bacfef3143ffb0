#include <algorithm>

#include "lowering/parts.h"
#include "lowering/table.h"
#include "support/ranges.h"

namespace ferrite {
namespace {

Index reshaped(const Call& call) { return reshape_coordinates(call.type(0).sizes, call.result().sizes); }

Index swapped(const Call& call, int a, int b) {
  Order order = sequence(0, call.type(0).rank());
  if (order.size() > 1) std::swap(order[a], order[b]);
  return permute_coordinates(call.type(0).sizes, order);
}

template <class Describe>
auto part(Describe describe) {
  return [=](const Call& call) { return describe(call, call.type(0).sizes, 1).coordinates(call.result().sizes); };
}

Views split(const Call& call) {
  Slice next{call.dimension(2, call.type(0).rank())};
  Views pieces;
  for (int k = 0; k < length(call.node().results); ++k) {
    const Shape& sizes = call.result(k).sizes;
    only_if(!contains(sizes, 0));
    pieces.push_back(next.coordinates(sizes));
    next.start = next.start + sizes[next.dimension];
  }
  return pieces;
}

Views unbind(const Call& call) {
  const int dimension = call.dimension(1, call.type(0).rank());
  return mapped(sequence(0, length(call.node().results)),
                [&](int k) { return Slice{dimension, k, 1, true}.coordinates(call.result(k).sizes); });
}

Index unfold(const Call& call) {
  const int dimension = call.dimension(1, call.type(0).rank());
  Index at = identity_index(call.result().sizes);
  at[dimension] = at[dimension] * call.expr(3) + at.back();
  at.pop_back();
  return at;
}

Index broadcast_in_dimensions(const Call& call) {
  const Index all = identity_index(call.result().sizes);
  Index at = permuted(all, call.dimensions(2, length(all)));
  for (int d = 0; d < length(at); ++d) at[d] = call.type(0).sizes[d] == 1 ? 0 : at[d];
  return at;
}

}  // namespace

void add_views(Table& table) {
  table.view(
      "view _unsafe_view _reshape_alias squeeze squeeze.dim squeeze.dims unsqueeze "
      "prims::squeeze prims::split_dim prims::collapse_view prims::view_of",
      reshaped);
  table.view("alias detach expand",
             [](const Call& call) { return broadcast_coordinates(call.type(0).sizes, call.result().sizes); });
  table.view("prims::broadcast_in_dim", broadcast_in_dimensions);
  table.view("t", [](const Call& call) { return swapped(call, 0, 1); });
  table.view("transpose.int", [](const Call& call) {
    const int rank = call.type(0).rank();
    return swapped(call, call.dimension(1, rank), call.dimension(2, rank));
  });
  table.view("permute prims::transpose", [](const Call& call) {
    return permute_coordinates(call.type(0).sizes, call.dimensions(1, call.type(0).rank()));
  });
  table.view("slice.Tensor", part(Slice::of_range));
  table.view("select.int", part(Slice::of_index));
  table.view("diagonal", part(Diagonal::of));
  table.view("unfold", unfold);
  table.views("split.Tensor split_with_sizes unsafe_split.Tensor unsafe_split_with_sizes", split);
  table.views("unbind.int", unbind);
}

}  // namespace ferrite
