#include "passes/joint.h"

#include <algorithm>
#include <span>

#include "graph/aliases.h"
#include "support/error.h"
#include "support/ranges.h"
#include "types/builtins.h"

namespace ferrite {

int find_turn(const Graph& joint) {
  const auto turn = std::ranges::find(joint.nodes, builtin::kAwaitGradients, &Node::name);
  check(turn != joint.nodes.end(), "the graph has no backward pass");
  return static_cast<int>(turn - joint.nodes.begin());
}

Signature find_signature(const Graph& aten, int argument_count, int result_count) {
  const Aliases aliases(aten);
  const int turn = find_turn(aten);
  std::vector<bool> is_saved(aten.types.size());
  for (int at = 0; at < length(aten.nodes); ++at) {
    if (at < turn && checkpoint_of(aten.nodes[at]) == 0) continue;
    for (Value operand : aten.nodes[at].operands) is_saved[aliases.family(operand)] = true;
  }
  const auto is_free = [&](Value value) { return !is_saved[aliases.family(value)]; };
  return {mapped(std::span(aten.inputs).first(argument_count), is_free),
          mapped(std::span(aten.outputs).first(result_count), is_free)};
}

}  // namespace ferrite
