#pragma once
#include <array>
#include <span>

#include "graph/graph.h"

namespace ferrite {

/// The parts of the `exprs` of a reindex, overlay, gather or write.
struct Indexing {
  Shape domain;              // the sizes that the expressions range over
  Index coordinates;         // into operand 0
  std::vector<Expr> guards;  // of an overlay
  std::vector<Expr> limits;  // of a gather or write, one for each of `indices`
  std::vector<Value> indices;
};

Indexing indexing_of(const Graph& graph, const Node& node);

/// Where the elements of a value in memory lie.
struct Region {
  Value buffer;  // the input or result that is viewed
  Expr offset;
  Shape strides;

  [[nodiscard]] Expr offset_of(std::span<const Expr> index) const { return offset + dot(index, strides); }
};

Region region_of(const Graph& graph, Value memory);

/// The value that must stay alive for `value` to be used: the buffer behind a view, else `value` itself.
Value holder_of(const Graph& graph, Value value);

/// The coordinates in each operand of a `contract`, for those of its result followed by the one that is summed over.
std::array<Index, 2> factor_coordinates(Index index);

std::vector<int> reduced_dimensions(const Node& reduce);

inline Expr element_count(const Type& type) { return product(type.sizes); }

}  // namespace ferrite
