#include <cmath>
#include <numbers>

#include "lowering/table.h"

namespace ferrite {
namespace {

/// A new stream: u32 bits, or f32 numbers in [0, 1). Positions follow the result's memory order, so that neighbouring
/// lanes share one Philox call.
Tensor draw(const Call& call, DType dtype) {
  const Type& type = call.result();
  Builder& builder = call.builder();
  const Node node{.op = Op::draw, .effect = Effect::random, .source = builder.source};
  std::vector<Type> integers{call.environment().fresh_integer(type.device),
                             call.environment().fresh_integer(type.device)};
  std::vector<Value> state = builder.graph.append(node, std::move(integers)).results;
  const Expr position = dot(identity_index(type.sizes), type.memory_strides());
  return {builder, builder.append({.op = Op::random, .operands = std::move(state), .exprs = {position}},
                                  {.dtype = dtype, .device = type.device, .sizes = type.sizes})};
}

Tensor word(const Call& call) { return cast(draw(call, DType::u32), DType::u64); }

/// In [0, 1), with all digits of the type that the result is computed in.
Tensor uniform(const Call& call) {
  only_if(is_float(call.result().dtype));
  if (call.result().dtype != DType::f64) return draw(call, DType::f32);
  const Tensor high = word(call) << 21;
  return cast(bitcast(high | (word(call) >> 11), DType::i64), DType::f64) * 0x1p-53;
}

/// Exponentially distributed, and never zero or infinite.
Tensor exponential(const Call& call) {
  only_if(is_float(call.result().dtype));
  if (call.result().dtype == DType::f64) return -log(maximum(uniform(call), 0x1p-54));
  // All 32 bits go to the tail.
  return -log(minimum(fma(cast(draw(call, DType::u32), DType::f32), 0x1p-32, 0x1p-33), 1 - 0x1p-24));
}

/// By Box and Muller's method.
Tensor normal(const Call& call) {
  const Tensor radius = sqrt(exponential(call) * 2);
  return radius * map(ScalarOp::cos, {uniform(call) * (2 * std::numbers::pi)});
}

/// Arguments `first` and the next are the mean and the deviation.
Tensor normal_with(const Call& call, int first) {
  const Tensor mean = call.floating(first);
  Tensor deviation = call.floating(first + 1);
  if (call.is_tensor(first + 1)) {
    deviation = checked(deviation, at_most(0, deviation), "normal expects all elements of std >= 0.0");
  } else {
    only_if(call.real(first + 1) >= 0);
  }
  return fma(normal(call), deviation, mean);
}

/// As in eager on a GPU, a number that rounds up to the end becomes the start.
Tensor uniform_between(const Call& call, double start, double end) {
  const DType dtype = call.result().dtype;
  only_if(is_float(dtype) && start <= end && std::max({end - start, -start, end}) <= largest_float(dtype));
  const Tensor unit = uniform(call);
  if (start == 0 && end == 1 && !is_half(dtype)) return unit;
  const auto rounded = [&](const Tensor& x) { return widened(cast(x, dtype)); };
  const Tensor x = rounded(fma(unit, end - start, start));
  return where(equal(x, rounded(scalar_like(x, {end}))), start, x);
}

/// `start` plus the upper word of the span times 64 random bits. Both are passed at launch, so that all ranges share
/// one kernel.
Tensor integer_between(const Call& call, const Expr& start, const Expr& end) {
  const DType dtype = call.result().dtype;
  const bool is_static = start.is_constant() && end.is_constant();
  // Eager refuses a range that is empty, or that the dtype cannot hold.
  const int exact_digits = is_half(dtype) ? 8 : 24;
  const int64_t highest = is_float(dtype) ? int64_t{1} << exact_digits : highest_integer(dtype);
  const int64_t lowest = is_float(dtype) ? -highest : lowest_integer(dtype);
  only_if(is_static ? lowest <= start.constant() && start.constant() < end.constant() && end.constant() - 1 <= highest
                    : dtype == DType::i64);
  const auto passed = [&](const char* role, const Expr& value) {
    return Tensor(call.builder(),
                  call.builder().append({.op = Op::constant, .name = role, .arguments = {{value}}},
                                        {.dtype = DType::i64, .device = call.device(), .sizes = call.result().sizes}));
  };
  const Tensor first = passed("start", start);
  Tensor last = passed("end", end);
  if (!is_static) last = checked(last, less(first, last), "random_ expects 'from' to be less than 'to'");
  const Tensor span = bitcast(last - first, DType::u64);
  const Argument low_half{Expr(0xFFFFFFFF)};
  const Tensor span_low = span & low_half;
  const Tensor span_high = span >> 32;
  const Tensor high = word(call);
  const Tensor low = word(call);
  const Tensor carried = (low * span_low) >> 32;
  const Tensor middle = high * span_low + carried;
  const Tensor middle_low = middle & low_half;
  const Tensor other_middle = (low * span_high + middle_low) >> 32;
  const Tensor upper = (middle >> 32) + other_middle;
  return first + bitcast(high * span_high + upper, DType::i64);
}

Tensor bernoulli(const Call& call, int k) {
  if (!call.is_tensor(k)) only_if(call.real(k) >= 0 && call.real(k) <= 1);
  Tensor p = call.as(k, DType::f32);
  if (call.is_tensor(k)) {
    only_if(is_float(call.type(k).dtype));
    p = checked(p, equal(clamp(p, 0, 1), p), "bernoulli expects all probabilities to be between 0 and 1");
  }
  return less(draw(call, DType::f32), p);
}

/// A product rather than a choice, because eager lets a dropped NaN through.
Tensor masked(const Tensor& x, const Tensor& keep, double scale) { return x * cast(keep, x.dtype()) * scale; }

Results dropout(const Call& call) {
  const double p = call.real(1);
  only_if(p >= 0 && p <= 1 && (!call.is_given(2) || call.flag(2)));
  const Tensor x = call.floating(0);
  const Tensor keep = at_most(p, draw(call, DType::f32));
  return {masked(x, keep, p == 1 ? 0 : 1 / (1 - p)), keep};
}

}  // namespace

void add_random(Table& table) {
  // A call with a generator of its own goes through Python, and never comes here.
  table.formula("rand rand.generator rand_like", [](const Call& call) { return uniform_between(call, 0, 1); });
  table.formula("uniform", [](const Call& call) { return uniform_between(call, call.real(1), call.real(2)); });
  table.formula("randn randn.generator randn_like", normal);
  table.formula("normal.Tensor_float normal.float_Tensor normal.Tensor_Tensor normal.float_float",
                [](const Call& call) { return normal_with(call, 0); });
  table.formula("normal_functional", [](const Call& call) { return normal_with(call, 1); });
  table.formula("log_normal", [](const Call& call) {
    only_if(call.real(2) > 0);
    return exp(normal_with(call, 1));
  });
  table.formula("exponential", [](const Call& call) {
    only_if(call.real(1) > 0);
    return exponential(call) / call.real(1);
  });
  table.formula("randint randint.generator", [](const Call& call) { return integer_between(call, 0, call.expr(0)); });
  table.formula("randint.low randint.low_generator",
                [](const Call& call) { return integer_between(call, call.expr(0), call.expr(1)); });
  table.formula("randint_like random.to", [](const Call& call) { return integer_between(call, 0, call.expr(1)); });
  table.formula("randint_like.low_dtype random.from",
                [](const Call& call) { return integer_between(call, call.expr(1), call.expr(2)); });
  table.formula("bernoulli", [](const Call& call) { return bernoulli(call, 0); });
  table.formula("bernoulli.p bernoulli.Tensor", [](const Call& call) { return bernoulli(call, 1); });
  table.formulas("native_dropout", dropout);
  table.formula("native_dropout_backward", [](const Call& call) {
    const Tensor gradient = call.floating(0);
    return masked(gradient, call.tensor(1), call.real(2));
  });
}

}  // namespace ferrite
