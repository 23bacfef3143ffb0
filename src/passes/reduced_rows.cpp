#include "passes/reduced_rows.h"

#include <algorithm>
#include <ranges>

#include "graph/indexing.h"
#include "support/ranges.h"

namespace ferrite {
namespace {

int64_t row_length(const Node& reduce, const Shape& sizes, const Order& order) {
  const std::vector<int> reduced = reduced_dimensions(reduce);
  const auto is_in_row = [&](int d) { return contains(reduced, d) || sizes[d] == 1; };
  Expr innermost = 1;
  for (int d : order | std::views::reverse | std::views::take_while(is_in_row)) innermost = innermost * sizes[d];
  return innermost.is_constant() && innermost == product(permuted(sizes, reduced)) ? innermost.constant() : 0;
}

/// Whether each element of the result is made from one element of each operand, which no other takes.
bool is_one_to_one(const Graph& graph, const Node& node) {
  return node.op == Op::map || (node.op == Op::reindex && element_count(graph.types[node.operands[0]]) ==
                                                              element_count(graph.types[node.result()]));
}

}  // namespace

std::vector<int64_t> find_reduced_rows(const Graph& graph, const std::vector<Order>& orders) {
  std::vector<int64_t> lengths(graph.types.size());
  const auto spread = [&](Value from, Value to) {
    if (lengths[to] == 0 && graph.producer(to, Op::constant) == nullptr) lengths[to] = lengths[from];
  };
  for (const Node& node : std::views::reverse(graph.nodes)) {
    if (node.op == Op::reduce) {
      const Value x = node.operands[0];
      if (lengths[x] == 0) lengths[x] = row_length(node, graph.types[x].sizes, orders[x]);
    } else if (node.is_pure() && lengths[node.result()] != 0 && is_one_to_one(graph, node)) {
      for (Value operand : node.operands) spread(node.result(), operand);
    }
  }
  for (const Node& node : graph.nodes) {
    const bool has_rows = std::ranges::any_of(node.operands, [&](Value operand) { return lengths[operand] != 0; });
    if (!has_rows || !is_one_to_one(graph, node)) continue;
    for (Value operand : node.operands) spread(operand, node.result());
  }
  return lengths;
}

}  // namespace ferrite
