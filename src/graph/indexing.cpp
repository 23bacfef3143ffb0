#include "graph/indexing.h"

#include "support/error.h"
#include "support/ranges.h"

namespace ferrite {

Indexing indexing_of(const Graph& graph, const Node& node) {
  const int rank = graph.types[node.operands.at(0)].rank();
  check(length(node.exprs) >= rank, "{} coordinates are given for {} dimensions", node.exprs.size(), rank);
  const auto further = node.exprs.begin() + rank;
  const bool writes = node.op == Op::write;
  Indexing indexing{.domain = graph.types[writes ? node.operands.at(1) : node.result()].sizes,
                    .coordinates = {node.exprs.begin(), further}};
  if (node.op == Op::overlay) {
    indexing.guards.assign(further, node.exprs.end());
  } else {
    indexing.limits.assign(further, node.exprs.end());
    indexing.indices.assign(node.operands.begin() + (writes ? 2 : 1), node.operands.end());
  }
  return indexing;
}

Region region_of(const Graph& graph, Value memory) {
  Region region{memory, 0, graph.types[memory].memory_strides()};
  while (const Node* view = graph.producer(region.buffer, Op::view)) {
    region.buffer = view->operands[0];
    region.offset = region.offset + view->exprs[0];
  }
  return region;
}

Value holder_of(const Graph& graph, Value value) {
  while (const Node* view = graph.producer(value, Op::view)) value = view->operands[0];
  return value;
}

std::array<Index, 2> factor_coordinates(Index index) {
  const Expr depth = index.back();
  index.pop_back();
  std::array both{index, index};
  both[0].back() = both[1].end()[-2] = depth;
  return both;
}

std::vector<int> reduced_dimensions(const Node& reduce) {
  return mapped(reduce.exprs, [](const Expr& dimension) { return static_cast<int>(dimension.constant()); });
}

}  // namespace ferrite
