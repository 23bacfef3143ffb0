#include "lowering/control_flow.h"

#include <map>
#include <span>

#include "graph/indexing.h"
#include "support/error.h"
#include "support/ranges.h"
#include "types/builtins.h"

namespace ferrite {
namespace {

bool has_formula(const Type& type) { return is_primitive(type.dtype) && element_count(type) != 0; }

/// Makes `body` store each output from number `carried` on into a further input. The store fuses with what computes it.
Graph storing_rows(Graph body, int carried, const std::shared_ptr<const Source>& source) {
  Builder builder{std::move(body), source};
  std::vector<Value>& outputs = builder.graph.outputs;
  for (Value row : std::span(outputs).subspan(carried)) {
    const Type given = builder.graph.types[row];
    if (!given.is_tensor()) continue;
    const Type type = given.with_strides(contiguous_strides(given.sizes));
    builder.call("aten::copy_.default", {builder.graph.add_input(type), row}, {{false}}, {type}, Effect::mutating);
    builder.graph.nodes.back().may_alias = true;
  }
  outputs.resize(carried);
  return std::move(builder.graph);
}

class Lowering {
 public:
  Lowering(Environment& environment, const Node& call)
      : environment_(&environment),
        builder_(&environment.builder()),
        call_(&call),
        node_{.op = Op::invoke,
              .operands = mapped(call.operands, [&](Value value) { return environment.memory(value).value(); }),
              .regions = call.regions,
              .effect = call.effect,
              .may_alias = call.may_alias,
              .source = call.source} {}

  void invoke() { define_results(append(Op::invoke, result_types())); }
  void cond() { define_results(append(Op::cond, result_types())); }

  void while_loop() {
    // A loop that never runs gives copies.
    for (int k = 0; k < length(call_->results); ++k) {
      if (operand_type(k).is_tensor()) node_.operands[k] = copy_of(k);
    }
    define_results(append(Op::loop, result_types()));
  }

  /// Gives the carried values of all rounds, stacked.
  void while_loop_stack_output() {
    const std::vector<Value> first = node_.operands;
    Builder body{std::move(node_.regions[1]), call_->source};
    std::vector<Value> lists;
    for (Value output : body.graph.outputs) {
      lists.push_back(builder_->call(builtin::kNewList, {}, {}, {Type::opaque()}, Effect::ordered)[0]);
      node_.operands.push_back(lists.back());
      node_.regions[0].add_input(Type::opaque());
      body.call(builtin::kAppend, {body.graph.add_input(Type::opaque()), output}, {}, {}, Effect::ordered);
    }
    node_.regions[1] = std::move(body.graph);
    append(Op::loop, mapped(sequence(0, length(lists)), [&](int k) { return operand_type(k); }));
    const std::vector<Type> types = result_types();
    define_results(mapped(sequence(0, length(lists)), [&](int k) {
      return builder_->call(builtin::kStack, {lists[k], first[k]}, {}, {types[k]}, Effect::ordered)[0];
    }));
  }

  void scan() {
    const int carried = count(0);
    const int sliced = count(1);
    // The body was traced on contiguous rows.
    for (int k = carried; k < carried + sliced; ++k) {
      const Type& type = operand_type(k);
      const Shape strides = contiguous_strides(type.sizes);
      Shape row_sizes = type.sizes;
      row_sizes[0] = 1;
      if (has_formula(type) && !same_strides(row_sizes, type.memory_strides(), strides))
        node_.operands[k] = materialize(environment_->pure(call_->operands[k]), strides).value();
    }
    std::vector<Type> types = result_types();
    const auto is_none = [](const Type& type) { return !type.is_tensor(); };
    types.erase(std::remove_if(types.begin() + carried, types.end(), is_none), types.end());
    for (Type& type : std::span(types).subspan(carried)) type.strides = contiguous_strides(type.sizes);
    node_.exprs = {carried, sliced};
    node_.regions[0] = storing_rows(std::move(node_.regions[0]), carried, call_->source);
    std::vector<Value> results = append(Op::repeat, std::move(types));
    for (int k = carried; k < length(call_->results); ++k) {
      if (is_none(environment_->aten().types[call_->results[k]]))
        results.insert(results.begin() + k, builder_->call(builtin::kIdentity, {}, {Argument{}}, {Type::opaque()})[0]);
    }
    define_results(results);
  }

 private:
  [[nodiscard]] const Type& operand_type(int k) const { return environment_->aten().types[call_->operands[k]]; }
  [[nodiscard]] std::vector<Type> result_types() const {
    return mapped(call_->results, [&](Value result) { return environment_->aten().types[result]; });
  }
  [[nodiscard]] int count(int k) const {
    return static_cast<int>(std::get<Expr>(call_->arguments.at(k).value).constant());
  }

  /// A dense copy of operand `k`.
  Value copy_of(int k) {
    const Type& type = operand_type(k);
    if (!has_formula(type)) return builder_->call("aten::clone.default", {node_.operands[k]}, {Argument{}}, {type})[0];
    const Shape strides = dense_strides(type.sizes, order_by_strides(type.memory_strides()));
    return materialize(environment_->pure(call_->operands[k]), strides).value();
  }

  std::vector<Value> append(Op op, std::vector<Type> types) {
    node_.op = op;
    if (node_.effect == Effect::mutating) {
      for (Value operand : call_->operands) environment_->note_write(operand);
    }
    return builder_->graph.append(std::move(node_), std::move(types)).results;
  }

  void define_results(const std::vector<Value>& results) {
    for (int k = 0; k < length(results); ++k) {
      const Type& wanted = environment_->aten().types[call_->results[k]];
      const Tensor given(*builder_, results[k]);
      const bool fits = !wanted.is_tensor() || !has_formula(wanted) || given.type().strides == wanted.strides;
      environment_->define(call_->results[k], fits ? given : materialize(load(given), wanted.memory_strides()));
    }
  }

  Environment* environment_;
  Builder* builder_;
  const Node* call_;
  Node node_;
};

}  // namespace

void lower_control_flow(Environment& environment, const Node& call) {
  static const std::map<std::string, void (Lowering::*)()> kLowerings{
      {"invoke", &Lowering::invoke},
      {"cond", &Lowering::cond},
      {"while_loop", &Lowering::while_loop},
      {"while_loop_stack_output", &Lowering::while_loop_stack_output},
      {"scan", &Lowering::scan}};
  const auto found = kLowerings.find(call.name);
  check(found != kLowerings.end(), "{} takes no regions", call.name);
  Lowering lowering(environment, call);
  (lowering.*found->second)();
}

}  // namespace ferrite
