#include "lowering/lower.h"

#include <algorithm>

#include "graph/blame.h"
#include "graph/indexing.h"
#include "lowering/control_flow.h"
#include "lowering/foreach.h"
#include "lowering/in_place.h"
#include "lowering/table.h"
#include "support/ranges.h"

namespace ferrite {
namespace {

/// Primitives work on one device, and on tensors that are not known to be empty. A CPU scalar may join any device.
bool suits_primitives(const Graph& graph, const Node& node, const Table::Entry& entry) {
  if (node.results.empty() || node.effect == Effect::ordered) return false;
  const auto first = std::ranges::find_if(node.results, [&](Value value) { return graph.types[value].is_tensor(); });
  if (first == node.results.end() || element_count(graph.types[*first]) == 0) return false;
  const Device device = graph.types[*first].device;
  const auto has_known_dtype = [&](const Type& type) {
    return is_primitive(type.dtype) || (entry.takes_float8 && type.dtype != DType::other);
  };
  const auto suits_operand = [&](Value value) {
    const Type& type = graph.types[value];
    return type.is_tensor() && has_known_dtype(type) &&
           (type.device == device || (type.device == Device{} && type.rank() == 0 && is_primitive(type.dtype)));
  };
  const auto suits_result = [&](Value value) {
    const Type& type = graph.types[value];
    return !type.is_tensor() || (has_known_dtype(type) && type.device == device);
  };
  return std::ranges::all_of(node.operands, suits_operand) && std::ranges::all_of(node.results, suits_result);
}

/// What a lowering has built before it gives up is dead code.
bool try_lowering(Environment& environment, const Node& node, bool may_overwrite) {
  const Table::Entry* entry = lowering_table().find(node.name);
  if (entry == nullptr || (node.effect == Effect::random && environment.options().eager_rng)) return false;
  // A copy that need not be made needs no primitive either.
  if (entry->kind == Table::Kind::copy ? !may_overwrite : !suits_primitives(environment.aten(), node, *entry))
    return false;
  try {
    entry->lower(Call(environment, node, may_overwrite));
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

Graph lower(const Graph& aten, const LoweringOptions& options) {
  if (std::ranges::any_of(aten.nodes, [](const Node& node) { return node.op != Op::call; })) return aten;
  Environment environment(aten, options);
  const std::vector<bool> in_place = find_updates_in_place(aten);
  const auto lower_or_keep = [&](const Node& node) {
    if (!try_lowering(environment, node, !node.results.empty() && in_place[node.result()])) keep(environment, node);
  };
  Builder& builder = environment.builder();
  for (Value input : aten.inputs) environment.define(input, {builder, builder.graph.add_input(aten.types[input])});
  for (const Node& node : aten.nodes) {
    builder.source = node.source;
    blaming(node, [&] {
      if (!node.regions.empty()) {
        lower_control_flow(environment, node);
        return;
      }
      const std::vector<Node> parts = expand_foreach(node);
      if (parts.empty()) lower_or_keep(node);
      std::ranges::for_each(parts, lower_or_keep);
    });
  }
  builder.graph.outputs = mapped(aten.outputs, [&](Value value) { return environment.memory(value).value(); });
  return std::move(builder.graph);
}

}  // namespace ferrite
