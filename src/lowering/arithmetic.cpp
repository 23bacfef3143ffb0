#include <cmath>
#include <numbers>

#include "lowering/table.h"
#include "support/format.h"

namespace ferrite {
namespace {

/// Argument `k` times the factor in argument `factor`, if there is one.
Tensor scaled(const Call& call, int k, int factor) {
  const auto* integer = call.argument(factor).get<Expr>();
  const bool is_one = !call.is_given(factor) || (integer != nullptr && *integer == 1);
  if (is_one) return call.promoted(k);
  const Tensor x = call.numeric(k);
  return x * call.as(factor, call.compute_dtype());
}

auto binary(ScalarOp function) {
  return [=](const Call& call) { return map(function, {call.promoted(0), call.promoted(1)}); };
}

/// Takes the other operand where one is NaN.
auto ignoring_nan(ScalarOp function) {
  return [=](const Call& call) {
    const Tensor a = call.promoted(0);
    const Tensor b = call.promoted(1);
    const Tensor left = where(is_nan(a), b, a);
    return map(function, {left, where(is_nan(b), a, b)});
  };
}

Tensor integer_power(const Tensor& x, int64_t exponent) {
  if (exponent <= 1) return exponent == 1 ? x : scalar_like(x, {Expr(1)});
  const Tensor even = square(integer_power(x, exponent / 2));
  return exponent % 2 == 0 ? even : even * x;
}

/// Eager treats the same exponents apart, and they differ from `pow` at zeros and infinities.
Tensor power_of_number(const Call& call) {
  const Tensor x = call.numeric(0);
  if (!is_float(x.dtype())) {
    only_if(call.integer(1) >= 0 && call.integer(1) <= highest_integer(x.dtype()));
    return integer_power(x, call.integer(1));
  }
  const double exponent = call.real(1);
  if (exponent == 0 || exponent == 1 || exponent == 2 || exponent == 3) return integer_power(x, std::lround(exponent));
  if (exponent == 0.5) return sqrt(x);
  if (exponent == -0.5) return rsqrt(x);
  if (exponent == -1) return 1 / x;
  if (exponent == -2) return 1 / square(x);
  return apply(ScalarOp::pow, {x, call.rounded(1)});
}

Tensor clamped(const Call& call, int lowest, int highest) {
  Tensor x = call.numeric(0);
  if (call.is_given(lowest)) x = maximum(x, call.promoted(lowest));
  return call.is_given(highest) ? minimum(x, call.promoted(highest)) : x;
}

/// Counts from the nearer end, so that both ends are exact.
Tensor lerp(const Call& call) {
  const Tensor start = call.floating(0);
  const Tensor end = call.floating(1);
  const Tensor weight = call.floating(2);
  const Tensor is_small = less(abs(weight), 0.5);
  const Tensor step = where(is_small, weight, weight - 1);
  const Tensor distance = end - start;
  return fma(step, distance, where(is_small, start, end));
}

Tensor nan_to_number(const Call& call) {
  if (!is_float(call.result().dtype)) return call.tensor(0);
  const auto replacement = [&](int k, double otherwise) { return call.is_given(k) ? call.real(k) : otherwise; };
  const double largest = largest_float(call.result().dtype);
  const Tensor x = call.promoted(0);
  Tensor y = where(is_nan(x), replacement(1, 0), x);
  y = where(equal(x, kInfinity), replacement(2, largest), y);
  return where(equal(x, -kInfinity), replacement(3, -largest), y);
}

Tensor round_to_decimals(const Call& call) {
  const Tensor x = call.floating(0);
  const int64_t decimals = call.integer(1);
  const double scale = std::pow(10, std::abs(decimals));
  return decimals < 0 ? map(ScalarOp::round, {x / scale}) * scale : map(ScalarOp::round, {x * scale}) / scale;
}

void add_operators(Table& table) {
  table.formula("add.Tensor add.Scalar prims::add", [](const Call& call) {
    const Tensor a = call.promoted(0);
    return map(a.dtype() == DType::boolean ? ScalarOp::bit_or : ScalarOp::add, {a, scaled(call, 1, 2)});
  });
  table.formula("sub.Tensor sub.Scalar prims::sub", [](const Call& call) {
    const Tensor a = call.numeric(0);
    return a - scaled(call, 1, 2);
  });
  table.formula("rsub.Tensor rsub.Scalar", [](const Call& call) {
    const Tensor b = call.numeric(1);
    return b - scaled(call, 0, 2);
  });
  table.formula("mul.Tensor mul.Scalar prims::mul", [](const Call& call) {
    return binary(call.result().dtype == DType::boolean ? ScalarOp::bit_and : ScalarOp::mul)(call);
  });
  table.formula("addcmul", [](const Call& call) {
    const Tensor factor = scaled(call, 1, 3);
    const Tensor product = factor * call.numeric(2);
    return call.promoted(0) + product;
  });
  table.formula("addcdiv", [](const Call& call) {
    const Tensor dividend = scaled(call, 1, 3);
    const Tensor quotient = dividend / call.floating(2);
    return call.promoted(0) + quotient;
  });
  table.formula("prims::fma", [](const Call& call) {
    return map(ScalarOp::fma, {call.floating(0), call.floating(1), call.floating(2)});
  });
  table.formula("lerp.Scalar lerp.Tensor", lerp);
  table.formula("neg prims::neg", [](const Call& call) { return -call.numeric(0); });
  table.formula("pow.Tensor_Scalar", power_of_number);
  table.formula("pow.Tensor_Tensor pow.Scalar prims::pow", [](const Call& call) {
    only_if(is_float(call.result().dtype));
    return map(ScalarOp::pow, {call.rounded(0), call.rounded(1)});
  });
  table.formula("deg2rad", [](const Call& call) { return call.floating(0) * (std::numbers::pi / 180); });
  table.formula("rad2deg", [](const Call& call) { return call.floating(0) * (180 / std::numbers::pi); });
}

void add_signs_and_limits(Table& table) {
  table.formula("abs prims::abs", [](const Call& call) { return abs(call.numeric(0)); });
  table.formula("sign sgn prims::sign", [](const Call& call) { return sign(call.numeric(0)); });
  table.formula("copysign.Tensor copysign.Scalar", [](const Call& call) {
    const Tensor magnitude = call.floating(0);
    return copy_sign(magnitude, call.floating(1));
  });
  table.formula("heaviside", [](const Call& call) {
    const Tensor x = call.numeric(0);
    const Tensor step = cast(less(0, x), x.dtype());
    return where(equal(x, 0), call.promoted(1), step);
  });
  table.formula("minimum prims::minimum", binary(ScalarOp::min));
  table.formula("maximum prims::maximum", binary(ScalarOp::max));
  table.formula("fmin prims::fmin", ignoring_nan(ScalarOp::min));
  table.formula("fmax prims::fmax", ignoring_nan(ScalarOp::max));
  table.formula("clamp clamp.Tensor clamp_min clamp_min.Tensor", [](const Call& call) { return clamped(call, 1, 2); });
  table.formula("clamp_max clamp_max.Tensor", [](const Call& call) { return clamped(call, 2, 1); });
  table.formula("nan_to_num", nan_to_number);
}

void add_roundings(Table& table) {
  for (ScalarOp function : {ScalarOp::floor, ScalarOp::ceil, ScalarOp::trunc, ScalarOp::round}) {
    table.formula(format("{0} prims::{0}", function), [=](const Call& call) {
      return is_float(call.result().dtype) ? map(function, {call.promoted(0)}) : call.tensor(0);
    });
  }
  table.formula("round.decimals", round_to_decimals);
  table.formula("frac", [](const Call& call) {
    const Tensor x = call.floating(0);
    return x - map(ScalarOp::trunc, {x});
  });
}

}  // namespace

void add_arithmetic(Table& table) {
  add_operators(table);
  add_signs_and_limits(table);
  add_roundings(table);
}

}  // namespace ferrite
