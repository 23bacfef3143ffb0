#include "passes/common_subexpressions.h"

#include <bit>
#include <set>
#include <tuple>

#include "graph/aliases.h"
#include "passes/dead_code.h"
#include "support/ranges.h"

namespace ferrite {
namespace {

/// A float counts by its bits, which tell -0 from 0 and make NaN equal itself.
Expr constant_of(const Node& node) {
  if (node.op != Op::constant) return 0;
  const auto* real = node.arguments[0].get<double>();
  return real != nullptr ? Expr(std::bit_cast<int64_t>(*real)) : std::get<Expr>(node.arguments[0].value);
}

bool can_be_shared(const Node& node, const Aliases& aliases) {
  if (node.op == Op::load) return !aliases.is_written(node.operands[0]);
  if (node.op == Op::materialize || node.op == Op::view) {
    return !aliases.is_written(node.result()) && !aliases.is_returned(node.result());
  }
  return node.is_pure();
}

auto identity_of(const Graph& graph, int at) {
  const Node& node = graph.nodes[at];
  const Type& type = graph.types[node.result()];
  return std::tuple_cat(std::tie(node.operands, node.op, node.function, type.dtype), std::tuple(constant_of(node)),
                        std::tie(node.exprs, type.sizes, type.strides, type.device, node.name));
}

}  // namespace

Graph eliminate_common_subexpressions(Graph graph) {
  const Aliases aliases(graph);
  const auto precedes = [&](int a, int b) { return identity_of(graph, a) < identity_of(graph, b); };
  // Equal nodes have the same last operand. The last set is for the nodes without one.
  std::vector seen(graph.types.size() + 1, std::set<int, decltype(precedes)>(precedes));
  std::vector<Value> first_equal = sequence(0, length(graph.types));
  std::vector<bool> is_kept(graph.nodes.size(), true);
  for (int at = 0; at < length(graph.nodes); ++at) {
    Node& node = graph.nodes[at];
    const bool is_shared = can_be_shared(node, aliases);
    for (Value& operand : node.operands) operand = first_equal[operand];
    if (!is_shared) continue;
    auto& candidates = node.operands.empty() ? seen.back() : seen[node.operands.back()];
    const auto [first, is_new] = candidates.insert(at);
    first_equal[node.result()] = graph.nodes[*first].result();
    is_kept[at] = is_new;
  }
  for (Value& output : graph.outputs) output = first_equal[output];
  return keep_nodes(std::move(graph), is_kept);
}

}  // namespace ferrite
