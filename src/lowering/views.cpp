#include <algorithm>

#include "lowering/positions.h"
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

Index slice_coordinates(const Shape& sizes, int dimension, const Expr& start, const Expr& step) {
  Index coordinates = identity_index(sizes);
  coordinates[dimension] = start + coordinates[dimension] * step;
  return coordinates;
}

Index select_coordinates(const Shape& sizes, int dimension, const Expr& position) {
  Index coordinates = identity_index(sizes);
  coordinates.insert(coordinates.begin() + dimension, position);
  return coordinates;
}

Index slice(const Call& call) {
  const int dimension = call.dimension(1, call.type(0).rank());
  const Expr start = slice_start(call, 2, call.type(0).sizes[dimension]);
  return slice_coordinates(call.result().sizes, dimension, start, call.expr(4));
}

Index select(const Call& call) {
  const int dimension = call.dimension(1, call.type(0).rank());
  return select_coordinates(call.result().sizes, dimension, from_front(call.expr(2), call.type(0).sizes[dimension]));
}

Views split(const Call& call) {
  const int dimension = call.dimension(2, call.type(0).rank());
  Views pieces;
  Expr start;
  for (int k = 0; k < length(call.node().results); ++k) {
    const Shape& sizes = call.result(k).sizes;
    only_if(!contains(sizes, 0));
    pieces.push_back(slice_coordinates(sizes, dimension, start, 1));
    start = start + sizes[dimension];
  }
  return pieces;
}

Views unbind(const Call& call) {
  const int dimension = call.dimension(1, call.type(0).rank());
  return mapped(sequence(0, length(call.node().results)),
                [&](int k) { return select_coordinates(call.result(k).sizes, dimension, k); });
}

}  // namespace

void add_views(Table& table) {
  table.view("view _unsafe_view squeeze squeeze.dim squeeze.dims unsqueeze", reshaped);
  table.view("alias detach expand",
             [](const Call& call) { return broadcast_coordinates(call.type(0).sizes, call.result().sizes); });
  table.view("t", [](const Call& call) { return swapped(call, 0, 1); });
  table.view("transpose.int", [](const Call& call) {
    const int rank = call.type(0).rank();
    return swapped(call, call.dimension(1, rank), call.dimension(2, rank));
  });
  table.view("permute", [](const Call& call) {
    return permute_coordinates(call.type(0).sizes, call.dimensions(1, call.type(0).rank()));
  });
  table.view("slice.Tensor", slice);
  table.view("select.int", select);
  table.views("split.Tensor split_with_sizes", split);
  table.views("unbind.int", unbind);
}

}  // namespace ferrite
