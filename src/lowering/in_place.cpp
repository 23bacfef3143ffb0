#include "lowering/in_place.h"

#include <algorithm>

#include "graph/aliases.h"
#include "support/ranges.h"
#include "symbolic/bounds.h"

namespace ferrite {
namespace {

/// Whether each stride is known to step over all that the smaller ones reach.
bool has_distinct_elements(const Type& type) {
  const Shape& strides = type.memory_strides();
  const Order order = order_by_strides(strides);
  Expr reach;
  for (int k = type.rank() - 1; k >= 0; --k) {
    const int d = order[k];
    if (type.sizes[d] == 1) continue;
    if (!provably_le(reach + 1, strides[d])) return false;
    reach = reach + (type.sizes[d] - 1) * strides[d];
  }
  return true;
}

}  // namespace

void write_in_place(const Call& call, const Tensor& source, Index coordinates, const std::vector<Tensor>& indices,
                    const Shape& limits) {
  only_if(has_distinct_elements(call.type(0)));
  const Tensor target = call.memory(0);
  Node node{.op = Op::write, .operands = {target.value(), source.value()}, .exprs = std::move(coordinates)};
  for (const Tensor& index : indices) node.operands.push_back(broadcast(index, source.sizes()).value());
  node.exprs.insert(node.exprs.end(), limits.begin(), limits.end());
  node.source = call.node().source;
  call.builder().graph.append(std::move(node), std::vector<Type>());

  Environment& environment = call.environment();
  const Value written = call.aten_value(call.argument(0));
  environment.note_write(written);
  environment.define(call.node().result(), target);
  environment.note_alias(call.node().result(), written);
}

Graph update_inputs_in_place(Graph aten) {
  const Aliases aliases(aten);
  std::vector<std::vector<int>> uses(aten.types.size());
  for (int at = 0; at < length(aten.nodes); ++at) {
    for (Value operand : aten.nodes[at].operands) uses[aliases.family(operand)].push_back(at);
  }
  for (int at = 0; at < length(aten.nodes); ++at) {
    Node& copy = aten.nodes[at];
    if (copy.name != "aten::copy_.default" || copy.operands.size() != 2) continue;
    const Value x = copy.operands[0];
    const Value y = copy.operands[1];
    const Node* producer = aten.producer(y);
    if (producer == nullptr || producer->name != "aten::index_put.default" || producer->operands[0] != x) continue;
    const std::vector<int>& uses_of_x = uses[aliases.family(x)];
    const bool old_value_is_dead =
        std::ranges::count_if(uses_of_x, [&](int use) { return use >= aten.producers[y]; }) == 2;
    if (!old_value_is_dead || aliases.is_returned(x) || aliases.is_returned(y) || aliases.is_written(y) ||
        aten.types[x] != aten.types[y]) {
      continue;
    }
    Node& update = aten.nodes[aten.producers[y]];
    update.name = "aten::index_put_.default";
    update.effect = Effect::mutating;
    update.may_alias = true;
    copy.name = "aten::alias.default";
    copy.operands = {y};
    copy.arguments = {{OperandRef{0}}};
    copy.effect = Effect::none;
  }
  return aten;
}

}  // namespace ferrite
