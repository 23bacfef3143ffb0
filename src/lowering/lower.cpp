#include "lowering/lower.h"

#include <algorithm>

#include "graph/blame.h"
#include "graph/indexing.h"
#include "lowering/table.h"
#include "support/ranges.h"

namespace ferrite {
namespace {

/// Primitives work on one device, on known dtypes, and on tensors that are not known to be empty.
bool suits_primitives(const Graph& graph, const Node& node) {
  if (node.results.empty() || node.effect == Effect::ordered) return false;
  std::optional<Device> device;
  const auto suits = [&](const Type& type) {
    if (!device) device = type.device;
    return type.dtype != DType::other && type.device == device;
  };
  const auto suits_operand = [&](Value value) {
    const Type& type = graph.types[value];
    return type.is_tensor() && suits(type) && element_count(type) != 0;
  };
  const auto suits_result = [&](Value value) { return !graph.types[value].is_tensor() || suits(graph.types[value]); };
  return std::ranges::all_of(node.operands, suits_operand) && std::ranges::all_of(node.results, suits_result) &&
         element_count(graph.types[node.result()]) != 0;
}

/// What a lowering has built before it gives up is dead code.
bool try_lowering(Environment& environment, const Node& node) {
  const Table::Lowering* lowering = node.op == Op::call ? lowering_table().find(node.name) : nullptr;
  if (lowering == nullptr || !suits_primitives(environment.aten(), node)) return false;
  try {
    (*lowering)(Call(environment, node));
    return true;
  } catch (const Unsupported&) {
    return false;
  }
}

void keep(Environment& environment, const Node& node) {
  Builder& builder = environment.builder();
  Node kept = node;
  kept.operands = mapped(node.operands, [&](Value value) { return environment.memory(value).value(); });
  const std::vector<Value> results =
      builder.graph.append(std::move(kept), mapped(node.results, [&](Value v) { return environment.aten().types[v]; }))
          .results;
  for (int k = 0; k < length(results); ++k) {
    environment.define(node.results[k], {builder, results[k]});
    if (node.may_alias && !node.operands.empty()) environment.note_alias(node.results[k], node.operands[0]);
  }
  if (node.effect != Effect::mutating) return;
  for (Value operand : node.operands) environment.note_write(operand);
}

}  // namespace

Graph lower(const Graph& aten, bool is_training) {
  Environment environment(aten, is_training);
  Builder& builder = environment.builder();
  for (Value input : aten.inputs) environment.define(input, {builder, builder.graph.add_input(aten.types[input])});
  for (const Node& node : aten.nodes) {
    builder.source = node.source;
    blaming(node, [&] {
      if (!try_lowering(environment, node)) keep(environment, node);
    });
  }
  builder.graph.outputs = mapped(aten.outputs, [&](Value value) { return environment.memory(value).value(); });
  return std::move(builder.graph);
}

}  // namespace ferrite
