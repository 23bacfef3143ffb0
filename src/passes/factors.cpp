#include "passes/factors.h"

#include <utility>

#include "graph/indexing.h"
#include "passes/panels.h"
#include "support/ranges.h"

namespace ferrite {
namespace {

/// Enough to dequantise with a scale and a zero point.
constexpr int kMostPrologueCost = 8;

}  // namespace

Factors::Factors(const Graph& graph, Rewriter& rewriter, std::vector<bool> is_frozen)
    : graph_(&graph),
      rewriter_(&rewriter),
      aliases_(graph),
      is_frozen_(std::move(is_frozen)),
      costs_(graph.types.size()) {
  for (const Node& node : graph.nodes) {
    if (node.op == Op::load) {
      const Value buffer = holder_of(graph, node.operands[0]);
      if (graph.producer(buffer) == nullptr && !aliases_.is_written(buffer)) costs_[node.result()] = 0;
    } else if (node.op == Op::map || node.op == Op::reindex || node.op == Op::constant) {
      int sum = node.op == Op::map ? std::max(1, cost(node.function)) : 0;
      for (const Value operand : node.operands) sum += costs_[operand].value_or(kMostPrologueCost + 1);
      if (sum <= kMostPrologueCost) costs_[node.result()] = sum;
    }
  }
}

std::optional<int> Factors::cost_of(Value memory) const {
  const Value buffer = holder_of(*graph_, memory);
  const Node* store = graph_->producer(buffer, Op::materialize);
  const Type& type = graph_->types[buffer];
  if (store == nullptr || aliases_.is_written(buffer) || !is_dense(type.sizes, type.memory_strides()))
    return std::nullopt;
  return costs_[store->operands[0]];
}

std::optional<Tensor> Factors::formula(Value memory) const {
  if (!cost_of(memory)) return std::nullopt;
  const Region region = region_of(*graph_, memory);
  const Type& stored = graph_->types[region.buffer];
  const Shape& sizes = graph_->types[memory].sizes;
  return reindex(
      (*rewriter_)[graph_->producer(region.buffer)->operands[0]], sizes,
      unravel(region.offset_of(identity_index(sizes)), stored.sizes, order_by_strides(stored.memory_strides())));
}

std::optional<Tensor> Factors::prologue(Value memory) const {
  return cost_of(memory).value_or(0) > 0 ? formula(memory) : std::nullopt;
}

bool generates(const Type& type, const ProductCosts& costs) {
  const bool suits = type.dtype == DType::f32 || type.dtype == DType::f16 || type.dtype == DType::bf16;
  return costs.panel_width > 0 && suits && (type.dtype != DType::bf16 || !costs.leaves_bf16);
}

Tensor as_factor(const Tensor& x, const ProductCosts& costs) {
  return x.dtype() == DType::bf16 && costs.multiplies_bf16 ? x : cast(x, DType::f32);
}

Tensor through_panels(const Tensor& columns, const ProductCosts& costs) {
  const Panels panels{costs.panel_width, columns.dtype() == DType::bf16 ? 2 : 1};
  const Shape sizes = columns.sizes();
  const int batched = columns.rank() - 2;
  const Expr& depth = sizes[batched];
  const Expr& width = sizes[batched + 1];

  Type packed = columns.type();
  packed.sizes.resize(batched);
  packed.sizes.insert(packed.sizes.end(), {ceil_div(width, panels.width), ceil_div(depth, panels.interleaved),
                                           panels.width, panels.interleaved});
  Index at = identity_index(packed.sizes);
  const Expr row = (at[batched + 1] * panels.interleaved) + at[batched + 3];
  const Expr column = (at[batched] * panels.width) + at[batched + 2];
  at.resize(batched);
  at.insert(at.end(), {row, column});
  const Tensor zeros = constant(columns.builder(), packed, {0.0});
  const Shape strides = contiguous_strides(packed.sizes);
  const Tensor stored = materialize(overlay(columns, at, {depth - row - 1, width - column - 1}, zeros), strides);

  const Index own = identity_index(sizes);
  const Expr offset = (batched > 0 ? own[0] * strides[0] : 0) + panels.offset(own[batched], own[batched + 1], depth);
  return reindex(load(view(stored, {product(packed.sizes)}, {1}, 0)), sizes, {offset});
}

}  // namespace ferrite
