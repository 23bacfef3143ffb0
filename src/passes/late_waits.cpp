#include "passes/late_waits.h"

#include <algorithm>
#include <utility>

#include "passes/rewrite.h"

namespace ferrite {
namespace {

bool is_wait(const Node& node) { return node.name.starts_with("_c10d_functional::wait_tensor"); }

}  // namespace

Graph place_waits_late(Graph graph) {
  if (std::ranges::none_of(graph.nodes, is_wait)) return graph;
  Rewriter rewriter(graph);
  const auto catch_up = [&](const std::vector<Value>& values) {
    for (const Node* late : rewriter.missing_for(values)) rewriter.copy(*late);
  };
  const auto is_there = [&](Value value) { return rewriter.has(value); };
  std::vector<Value> held_back;
  return rewriter.run([&](const Node& node) {
    const bool takes_no_step = node.is_pure() || node.op == Op::view;
    if (is_wait(node) || (takes_no_step && !std::ranges::all_of(node.operands, is_there))) {
      held_back.insert(held_back.end(), node.results.begin(), node.results.end());
    } else {
      const bool writes = node.op == Op::write || node.effect == Effect::mutating;
      catch_up(writes ? std::exchange(held_back, {}) : node.operands);
      rewriter.copy(node);
    }
    if (&node == &graph.nodes.back()) catch_up(held_back);
  });
}

}  // namespace ferrite
