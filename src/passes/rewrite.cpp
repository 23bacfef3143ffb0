#include "passes/rewrite.h"

#include "graph/blame.h"
#include "support/ranges.h"

namespace ferrite {

Rewriter::Rewriter(const Graph& old) : old_(&old), renamed_(old.types.size()) {
  builder_.graph.nodes.reserve(old.nodes.size());
  builder_.graph.types.reserve(old.types.size());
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

Graph Rewriter::run(const std::function<void(const Node&)>& visit) {
  for (const Node& node : old_->nodes) {
    builder_.source = node.source;
    blaming(node, [&] { visit(node); });
  }
  builder_.graph.outputs = mapped(old_->outputs, [&](Value output) { return renamed_[output]; });
  return std::move(builder_.graph);
}

}  // namespace ferrite
