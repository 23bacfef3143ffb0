#include "codegen/kernel_call.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "codegen/body_builder.h"
#include "codegen/canonical.h"
#include "graph/blame.h"
#include "graph/indexing.h"
#include "graph/text.h"
#include "support/ranges.h"
#include "symbolic/bounds.h"

namespace ferrite {
namespace {

using Kind = Statement::Kind;
using Mask = std::optional<int>;

bool is_in_bounds(const Index& index, const Shape& sizes) {
  return std::ranges::all_of(sequence(0, length(index)), [&](int d) {
    return provably_nonnegative(index[d]) && provably_le(index[d] + 1, sizes[d]);
  });
}

class Generator {
 public:
  Generator(const Graph& graph, KernelCall& call) : graph_(&graph), body_(call) {}

  void run(const Group& group) {
    std::vector<std::pair<const Node*, Statement>> stores;
    for (const Stage& stage : group.stages) {
      const Node& node = graph_->nodes[stage.node];
      const Statement store = blaming(node, [&] { return compute(node, stage); });
      computed_[stage.store.buffer] = store.operands[0];
      if (stage.is_stored) stores.emplace_back(&node, store);
    }
    for (auto& [node, store] : stores) {
      body_.set_source(*node);
      store.slot = body_.buffer_slot(store.slot, store.dtype, true);
      body_.add(std::move(store));
    }
  }

 private:
  /// Returns the stage's store, with the buffer itself in place of its slot.
  Statement compute(const Node& node, const Stage& stage) {
    const bool writes = node.op == Op::write;
    const Value stored = node.operands[writes ? 1 : 0];
    if (const Node* fold = graph_->producer(stored, Op::fold)) return compute_fold(*fold, stage);
    const int value = element(stored, stage.index, {});
    const Expr offset = writes ? region_of(*graph_, node.operands[0]).offset_of(coordinates(node, stage.index, {}))
                               : stage.store.offset.value_or(0);
    return {.kind = Kind::store,
            .dtype = graph_->types[stored].dtype,
            .op = node.function,
            .operands = {value},
            .exprs = {offset},
            .slot = stage.store.buffer};
  }

  Statement compute_fold(const Node& fold, const Stage& stage) {
    return {.kind = Kind::store,
            .dtype = graph_->types[fold.result()].dtype,
            .op = fold.function,
            .operands = {element(fold.operands[0], stage.index, {})},
            .exprs = {stage.index[1]},
            .slot = stage.store.buffer};
  }

  /// The statement for `value` at `index`. Where `mask` is false, the index may be out of range and any result will do.
  int element(Value value, const Index& index, Mask mask) {
    std::tuple key(value, mask, index);
    if (const auto found = elements_.find(key); found != elements_.end()) return found->second;
    const Node& node = *graph_->producer(value);
    const int statement = blaming(node, [&] { return emit(node, index, mask); });
    elements_.emplace(std::move(key), statement);
    return statement;
  }

  int add(const Node& node, Statement statement) {
    body_.set_source(node);
    return body_.add(std::move(statement));
  }

  int emit(const Node& node, const Index& index, Mask mask) {
    const DType dtype = graph_->types[node.result()].dtype;
    switch (node.op) {
      case Op::constant:
        body_.set_source(node);
        return body_.number(dtype, node.arguments[0], node.name);
      case Op::iota:
        return add(node, {.kind = Kind::index, .dtype = dtype, .exprs = substitute(node.exprs, index)});
      case Op::random: {
        auto state = mapped(node.operands,
                            [&](Value value) { return body_.number(DType::i64, {graph_->types[value].integer}); });
        return add(node, {.kind = Kind::random,
                          .dtype = dtype,
                          .operands = std::move(state),
                          .exprs = substitute(node.exprs, index)});
      }
      case Op::map:
        return map(node, index, mask);
      case Op::reduce:
      case Op::scan:
        return add(node, {node.op == Op::scan ? Kind::scan : Kind::reduce,
                          dtype,
                          node.function,
                          {element(node.operands[0], index, mask)}});
      case Op::contract: {
        const auto [left, right] = factor_coordinates(index);
        return add(node, {Kind::reduce,
                          dtype,
                          node.function,
                          {element(node.operands[0], left, mask), element(node.operands[1], right, mask)}});
      }
      case Op::reindex:
      case Op::gather:
        return element(node.operands[0], coordinates(node, index, mask), mask);
      case Op::overlay:
        return overlay(node, index, mask);
      case Op::load:
        return load(node, index, mask);
      default:
        fail("{} is not a formula", node.op);
    }
  }

  int map(const Node& node, const Index& index, Mask mask) {
    const DType dtype = graph_->types[node.result()].dtype;
    const auto operand = [&](int k) {
      // Division by a known integer is a multiplication.
      const Node* constant = graph_->producer(node.operands[k], Op::constant);
      const Expr* divisor = k == 1 && node.function == ScalarOp::div && constant != nullptr
                                ? constant->arguments[0].get<Expr>()
                                : nullptr;
      if (divisor == nullptr || !divisor->is_constant()) return element(node.operands[k], index, mask);
      return add(node, {.kind = Kind::constant, .dtype = dtype, .literal = divisor->constant()});
    };
    return add(node, {Kind::map, dtype, node.function, mapped(sequence(0, length(node.operands)), operand)});
  }

  Index coordinates(const Node& node, const Index& index, Mask mask) {
    const Indexing indexing = indexing_of(*graph_, node);
    Index extended = index;
    for (int k = 0; k < length(indexing.indices); ++k) {
      const int value = element(indexing.indices[k], index, mask);
      body_.set_source(node);
      extended.push_back(body_.bind(value, indexing.limits[k], mask, node.name));
    }
    return substitute(indexing.coordinates, extended);
  }

  int overlay(const Node& node, const Index& index, Mask mask) {
    std::vector<Expr> guards = substitute(indexing_of(*graph_, node).guards, index);
    std::erase_if(guards, provably_nonnegative);
    const Index inside = coordinates(node, index, mask);
    if (guards.empty()) return element(node.operands[0], inside, mask);
    const int otherwise = element(node.operands[1], index, mask);
    if (std::ranges::any_of(guards, [](const Expr& guard) { return provably_nonnegative(-guard - 1); }))
      return otherwise;
    const int holds = add(node, {.kind = Kind::in_range, .dtype = DType::boolean, .exprs = std::move(guards)});
    const int both = mask ? add(node, {Kind::map, DType::boolean, ScalarOp::bit_and, {*mask, holds}}) : holds;
    const int chosen = element(node.operands[0], inside, both);
    return add(node, {Kind::map, graph_->types[node.result()].dtype, ScalarOp::select, {holds, chosen, otherwise}});
  }

  int load(const Node& node, const Index& index, Mask mask) {
    const Type& type = graph_->types[node.operands[0]];
    const Region region = region_of(*graph_, node.operands[0]);
    // Fusion has made sure that this is the very element that the earlier stage has just computed.
    if (const auto found = computed_.find(region.buffer); found != computed_.end()) return found->second;
    if (mask && is_in_bounds(index, type.sizes)) mask.reset();
    return add(node, {.kind = Kind::load,
                      .dtype = type.dtype,
                      .exprs = {region.offset_of(index)},
                      .slot = body_.buffer_slot(region.buffer, type.dtype, false),
                      .mask = mask});
  }

  const Graph* graph_;
  BodyBuilder body_;
  std::map<std::tuple<Value, Mask, Index>, int> elements_;
  std::map<Value, int> computed_;
};

}  // namespace

KernelCall generate_kernel(const Graph& graph, const Group& group) {
  KernelCall call{.kernel = {.outer = {group.rows}, .parts = group.parts}};
  if (group.columns) call.kernel.inner = {*group.columns};
  Generator(graph, call).run(group);
  canonicalize(call, group.device);
  return call;
}

}  // namespace ferrite
