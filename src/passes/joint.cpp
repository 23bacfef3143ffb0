#include "passes/joint.h"

#include <algorithm>
#include <span>

#include "support/error.h"
#include "support/ranges.h"
#include "types/builtins.h"

namespace ferrite {
namespace {

/// Eager's batch norm updates these in training, and does not tell autograd.
bool is_running_statistic(const Node& node, int operand) {
  if (!node.name.ends_with("batch_norm_backward.default")) return false;
  return std::ranges::any_of(std::span(node.arguments).subspan(3, 2), [&](const Argument& argument) {
    return argument.get<OperandRef>() != nullptr && argument.get<OperandRef>()->position == operand;
  });
}

}  // namespace

int find_turn(const Graph& joint) {
  const auto turn = std::ranges::find(joint.nodes, builtin::kAwaitGradients, &Node::name);
  check(turn != joint.nodes.end(), "the graph has no backward pass");
  return static_cast<int>(turn - joint.nodes.begin());
}

std::vector<Value> find_bases(const Graph& graph) {
  std::vector<Value> bases = sequence(0, length(graph.types));
  for (const Node& node : graph.nodes) {
    if (node.op != Op::view && (!node.may_alias || node.has_effect() || node.operands.empty())) continue;
    for (Value result : node.results) bases[result] = bases[node.operands[0]];
  }
  return bases;
}

Signature find_signature(const Graph& aten, int argument_count, int result_count) {
  const std::vector<Value> bases = find_bases(aten);
  const int turn = find_turn(aten);
  std::vector<bool> is_saved(aten.types.size());
  for (int at = 0; at < length(aten.nodes); ++at) {
    if (at < turn && checkpoint_of(aten.nodes[at]) == 0) continue;
    const Node& node = aten.nodes[at];
    for (int k = 0; k < length(node.operands); ++k) {
      if (!is_running_statistic(node, k)) is_saved[bases[node.operands[k]]] = true;
    }
  }
  const auto may_overwrite = [&](Value value) {
    // AOTAutograd gives a view of an intermediate result a version counter of its own, which hides writes to it.
    const bool is_unwatched = bases[value] != value && aten.producer(bases[value]) != nullptr;
    return is_unwatched || !is_saved[bases[value]];
  };
  return {mapped(std::span(aten.inputs).first(argument_count), may_overwrite),
          mapped(std::span(aten.outputs).first(result_count), may_overwrite)};
}

}  // namespace ferrite
