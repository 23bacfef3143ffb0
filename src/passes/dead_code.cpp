#include "passes/dead_code.h"

#include <algorithm>

#include "support/ranges.h"

namespace ferrite {

Graph keep_nodes(Graph graph, const std::vector<bool>& is_kept) {
  Graph kept;
  kept.nodes.reserve(std::ranges::count(is_kept, true));
  kept.types.reserve(graph.types.size());
  std::vector<Value> renamed(graph.types.size());
  for (Value input : graph.inputs) renamed[input] = kept.add_input(std::move(graph.types[input]));
  for (int at = 0; at < length(graph.nodes); ++at) {
    if (!is_kept[at]) continue;
    Node& node = kept.nodes.emplace_back(std::move(graph.nodes[at]));
    for (Value& operand : node.operands) operand = renamed[operand];
    for (Value& result : node.results) {
      kept.types.push_back(std::move(graph.types[result]));
      kept.producers.push_back(length(kept.nodes) - 1);
      result = renamed[result] = length(kept.types) - 1;
    }
  }
  kept.outputs = mapped(graph.outputs, [&](Value output) { return renamed[output]; });
  return kept;
}

Graph eliminate_dead_code(Graph graph) {
  std::vector<bool> is_used(graph.types.size());
  std::vector<bool> is_needed(graph.nodes.size());
  for (Value output : graph.outputs) is_used[output] = true;
  for (int at = length(graph.nodes) - 1; at >= 0; --at) {
    const Node& node = graph.nodes[at];
    is_needed[at] =
        node.has_effect() || std::ranges::any_of(node.results, [&](Value result) { return is_used[result]; });
    if (!is_needed[at]) continue;
    for (Value operand : node.operands) is_used[operand] = true;
  }
  return keep_nodes(std::move(graph), is_needed);
}

}  // namespace ferrite
