#include "passes/rewrite.h"

#include <set>

#include "graph/blame.h"
#include "support/ranges.h"

namespace ferrite {

Rewriter::Rewriter(const Graph& old, Inputs inputs) : old_(&old), renamed_(old.types.size(), kMissing) {
  builder_.graph.nodes.reserve(old.nodes.size());
  builder_.graph.types.reserve(old.types.size());
  if (inputs == Inputs::none) return;
  for (Value input : old.inputs) renamed_[input] = builder_.graph.add_input(old.types[input]);
}

Node Rewriter::translated(const Node& old) const {
  Node node = old;
  for (Value& operand : node.operands) operand = renamed_[operand];
  return node;
}

void Rewriter::copy(const Node& old) {
  const Node& node =
      builder_.graph.append(translated(old), mapped(old.results, [&](Value result) { return old_->types[result]; }));
  for (size_t k = 0; k < old.results.size(); ++k) renamed_[old.results[k]] = node.results[k];
}

std::vector<const Node*> Rewriter::missing_for(const std::vector<Value>& values) const {
  std::set<int> positions;
  for (std::vector<Value> open = values; !open.empty();) {
    const Value value = open.back();
    open.pop_back();
    if (has(value) || !positions.insert(old_->producers[value]).second) continue;
    const Node* node = old_->producer(value);
    check(node != nullptr, "the input %{} is missing", value);
    open.insert(open.end(), node->operands.begin(), node->operands.end());
  }
  return mapped(positions, [&](int at) { return &old_->nodes[at]; });
}

Graph Rewriter::run(const std::function<void(const Node&)>& visit) {
  for (const Node& node : old_->nodes) {
    builder_.source = node.source;
    blaming(node, [&] { visit(node); });
  }
  builder_.graph.outputs = mapped(old_->outputs, [&](Value output) { return renamed_[output]; });
  return std::move(builder_.graph);
}

}  // namespace ferrite
