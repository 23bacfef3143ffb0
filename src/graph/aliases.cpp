#include "graph/aliases.h"

#include <algorithm>
#include <span>

#include "support/ranges.h"

namespace ferrite {

namespace {

/// The operands that a node may return or write.
std::span<const Value> exposed_operands(const Node& node) {
  const bool only_first = node.op == Op::write || node.name == "aten::copy_.default";
  return std::span(node.operands).first(only_first ? 1 : node.operands.size());
}

}  // namespace

Aliases::Aliases(const Graph& graph)
    : families_(sequence(0, length(graph.types))), returned_(graph.types.size()), writes_(graph.types.size()) {
  const auto find = [&](Value value) {
    while (families_[value] != value) value = families_[value] = families_[families_[value]];
    return value;
  };
  for (const Node& node : graph.nodes) {
    if (node.op != Op::view && !node.may_alias) continue;
    for (Value result : node.results) {
      for (Value operand : exposed_operands(node)) families_[find(result)] = find(operand);
    }
  }
  for (Value value = 0; value < length(families_); ++value) families_[value] = find(value);
  for (Value output : graph.outputs) returned_[family(output)] = true;
  for (int at = 0; at < length(graph.nodes); ++at) {
    const Node& node = graph.nodes[at];
    if (node.op != Op::write && node.effect != Effect::mutating) continue;
    for (Value operand : exposed_operands(node)) writes_[family(operand)].push_back(at);
  }
}

int Aliases::next_write(Value value, int position) const {
  const std::vector<int>& writes = writes_[family(value)];
  const auto next = std::ranges::upper_bound(writes, position);
  return next == writes.end() ? kNever : *next;
}

}  // namespace ferrite
