#include "passes/dead_code.h"

#include <algorithm>

#include "passes/rewrite.h"
#include "support/ranges.h"

namespace ferrite {

Graph eliminate_dead_code(const Graph& graph) {
  std::vector<bool> is_used(graph.types.size());
  const auto is_needed = [&](const Node& node) {
    return node.has_effect() || std::ranges::any_of(node.results, [&](Value result) { return is_used[result]; });
  };
  for (Value output : graph.outputs) is_used[output] = true;
  for (int at = length(graph.nodes) - 1; at >= 0; --at) {
    if (!is_needed(graph.nodes[at])) continue;
    for (Value operand : graph.nodes[at].operands) is_used[operand] = true;
  }
  Rewriter rewriter(graph);
  return rewriter.run([&](const Node& node) {
    if (is_needed(node)) rewriter.copy(node);
  });
}

}  // namespace ferrite
