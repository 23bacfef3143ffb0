#include "passes/memory_order.h"

#include <algorithm>
#include <cstdlib>

#include "graph/indexing.h"
#include "support/ranges.h"
#include "symbolic/translate.h"

namespace ferrite {
namespace {

struct Preference {
  Order order;
  int64_t elements = 0;  // of the source: the larger one wins
};

Preference reindexed(const Graph& graph, const Node& node, const Preference& source) {
  const Shape& from = graph.types[node.operands[0]].sizes;
  const Shape& sizes = graph.types[node.result()].sizes;
  const Expr offset = dot(std::span(node.exprs).first(from.size()), dense_strides(from, source.order));
  const int64_t origin = estimate(offset);
  Shape strides;
  for (int d = 0; d < length(sizes); ++d) {
    const auto one_step = [&](const Atom& atom) {
      return atom.is_index() ? int64_t{atom.id == d} : estimate(Expr(atom));
    };
    const int64_t stride = std::abs(evaluate(offset, one_step) - origin);
    // A broadcast says nothing about the order.
    if (stride == 0 && sizes[d] != 1) return {sequence(0, length(sizes)), 0};
    strides.emplace_back(stride);
  }
  return {order_by_strides(strides), std::min(source.elements, estimate(product(sizes)))};
}

}  // namespace

std::vector<Order> find_memory_orders(const Graph& graph) {
  std::vector<Preference> preferences(graph.types.size());
  for (Value value = 0; value < length(graph.types); ++value) {
    const Type& type = graph.types[value];
    const Node* node = graph.producer(value);
    Preference& own = preferences[value];
    own.order = sequence(0, type.rank());
    if (type.in_memory()) {
      const Shape& strides = type.memory_strides();
      const auto is_broadcast = [&](int d) { return strides[d] == 0 && type.sizes[d] != 1; };
      if (std::ranges::none_of(own.order, is_broadcast))
        own = {order_by_strides(strides), estimate(element_count(type))};
    } else if (node == nullptr || !node->is_pure() ||
               contains(std::array{Op::random, Op::fold, Op::contract}, node->op)) {
      continue;
    } else if (node->op == Op::gather) {
      // Ranks that agree mean that dimensions are picked from in place, as in a resize.
      if (graph.types[node->operands[0]].rank() == type.rank()) own = {preferences[node->operands[0]].order, 1};
    } else if (node->op == Op::reindex || node->op == Op::overlay) {
      own = reindexed(graph, *node, preferences[node->operands[0]]);
    } else {
      for (Value operand : node->operands) {
        if (preferences[operand].elements > own.elements) own = preferences[operand];
      }
      own.elements = std::min(own.elements, estimate(element_count(type)));
    }
  }
  return mapped(preferences, [](const Preference& preference) { return preference.order; });
}

}  // namespace ferrite
