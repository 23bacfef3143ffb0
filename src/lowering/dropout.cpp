#include "lowering/table.h"

namespace ferrite {
namespace {

/// Positions follow the result's memory order, so that neighbouring lanes share one Philox call.
Tensor uniform(const Call& call) {
  const Type& type = call.result();
  Builder& builder = call.builder();
  const auto fresh_integer = [&] {
    return Type{.kind = Type::Kind::integer,
                .device = type.device,
                .integer = Expr::integer(call.environment().fresh_symbol())};
  };
  const Node draw{.op = Op::draw, .effect = Effect::random, .source = builder.source};
  std::vector<Value> state = builder.graph.append(draw, {fresh_integer(), fresh_integer()}).results;
  const Expr position = dot(identity_index(type.sizes), type.memory_strides());
  return {builder, builder.append({.op = Op::random, .operands = std::move(state), .exprs = {position}},
                                  {.dtype = DType::f32, .device = type.device, .sizes = type.sizes})};
}

/// A product rather than a choice, because eager lets a dropped NaN through.
Tensor masked(const Tensor& x, const Tensor& keep, double scale) { return x * cast(keep, x.dtype()) * scale; }

Results dropout(const Call& call) {
  const double p = call.real(1);
  only_if(is_float(call.result().dtype) && p >= 0 && p <= 1 && (!call.is_given(2) || call.flag(2)));
  const Tensor x = call.promoted(0);
  const Tensor keep = at_most(p, uniform(call));
  return {masked(x, keep, p == 1 ? 0 : 1 / (1 - p)), keep};
}

}  // namespace

void add_dropout(Table& table) {
  table.formulas("native_dropout", dropout);
  table.formula("native_dropout_backward", [](const Call& call) {
    only_if(is_float(call.result().dtype));
    const Tensor gradient = call.promoted(0);
    return masked(gradient, call.tensor(1), call.real(2));
  });
}

}  // namespace ferrite
