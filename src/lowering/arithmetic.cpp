#include "lowering/table.h"

namespace ferrite {
namespace {

/// Argument `k` times the factor in argument `factor`.
Tensor scaled(const Call& call, int k, int factor) {
  const auto* integer = call.number(factor).get<Expr>();
  return integer != nullptr && *integer == 1 ? call.promoted(k)
                                             : call.promoted(k) * call.as(factor, call.compute_dtype());
}

Tensor number_in(const Call& call, int k) {
  only_if(call.result().dtype != DType::boolean);
  return call.promoted(k);
}

Tensor float_in(const Call& call, int k) {
  only_if(is_float(call.result().dtype));
  return call.promoted(k);
}

/// The dtype in which arguments 0 and 1 are compared, where it is that of one of them.
DType comparison_dtype(const Call& call) {
  const Type& a = call.type(0);
  if (!call.is_tensor(1)) {
    const bool is_real = call.number(1).get<double>() != nullptr;
    only_if(is_float(a.dtype) || (!is_real && (a.dtype != DType::boolean || call.number(1).get<bool>() != nullptr)));
    return a.dtype;
  }
  const Type& b = call.type(1);
  if (a.dtype == b.dtype) return a.dtype;
  if (is_float(a.dtype) != is_float(b.dtype)) return is_float(a.dtype) ? a.dtype : b.dtype;
  only_if((a.rank() == 0) == (b.rank() == 0));
  only_if(holds_exactly(a.dtype, b.dtype) || holds_exactly(b.dtype, a.dtype));
  return holds_exactly(a.dtype, b.dtype) ? a.dtype : b.dtype;
}

auto comparison(ScalarOp function, bool swapped = false) {
  return [=](const Call& call) {
    const DType dtype = comparison_dtype(call);
    const Tensor a = widened(call.as(0, dtype));
    const Tensor b = widened(call.as(1, dtype));
    return swapped ? map(function, {b, a}) : map(function, {a, b});
  };
}

auto float_function(ScalarOp function) {
  return [=](const Call& call) { return map(function, {float_in(call, 0)}); };
}

auto rounding(ScalarOp function) {
  return [=](const Call& call) {
    return is_float(call.result().dtype) ? map(function, {call.promoted(0)}) : call.tensor(0);
  };
}

auto binary(ScalarOp function) {
  return [=](const Call& call) { return map(function, {call.promoted(0), call.promoted(1)}); };
}

auto logical(ScalarOp function) {
  return [=](const Call& call) { return map(function, {call.as(0, DType::boolean), call.as(1, DType::boolean)}); };
}

/// Eager treats the same exponents apart, and they differ from `pow` at zeros and infinities.
Tensor power_of_number(const Call& call) {
  const Tensor x = number_in(call, 0);
  const double exponent = call.real(1);
  if (exponent == 1) return x;
  if (exponent == 2) return square(x);
  if (exponent == 3) return square(x) * x;
  only_if(is_float(x.dtype()));
  if (exponent == 0.5) return sqrt(x);
  if (exponent == -0.5) return rsqrt(x);
  if (exponent == -1) return 1 / x;
  if (exponent == -2) return 1 / square(x);
  return apply(ScalarOp::pow, {x, widened(call.as(1, call.result().dtype))});
}

Tensor clamped(const Call& call, int lowest, int highest) {
  Tensor x = number_in(call, 0);
  if (call.is_given(lowest)) x = maximum(x, call.promoted(lowest));
  return call.is_given(highest) ? minimum(x, call.promoted(highest)) : x;
}

Tensor sign(const Call& call) {
  const Tensor x = number_in(call, 0);
  const Tensor positive = cast(less(0, x), x.dtype());
  return positive - cast(less(x, 0), x.dtype());
}

void add_operators(Table& table) {
  table.formula("add.Tensor add.Scalar", [](const Call& call) {
    const Tensor a = number_in(call, 0);
    return a + scaled(call, 1, 2);
  });
  table.formula("sub.Tensor sub.Scalar", [](const Call& call) {
    const Tensor a = number_in(call, 0);
    return a - scaled(call, 1, 2);
  });
  table.formula("rsub.Tensor rsub.Scalar", [](const Call& call) {
    const Tensor b = number_in(call, 1);
    return b - scaled(call, 0, 2);
  });
  table.formula("mul.Tensor mul.Scalar", [](const Call& call) {
    return binary(call.result().dtype == DType::boolean ? ScalarOp::bit_and : ScalarOp::mul)(call);
  });
  table.formula("div.Tensor div.Scalar", [](const Call& call) {
    const Tensor a = float_in(call, 0);
    // Eager's CUDA kernel multiplies by the reciprocal of a number.
    const bool multiplies = !call.is_tensor(1) && a.device().kind == DeviceKind::cuda;
    return multiplies ? a * (1 / call.promoted(1)) : a / call.promoted(1);
  });
  table.formula("neg", [](const Call& call) { return -number_in(call, 0); });
  table.formula("abs", [](const Call& call) { return map(ScalarOp::abs, {number_in(call, 0)}); });
  table.formula("reciprocal", [](const Call& call) { return 1 / float_in(call, 0); });
  table.formula("sign sgn", sign);
  table.formula("pow.Tensor_Scalar", power_of_number);
  table.formula("pow.Tensor_Tensor pow.Scalar",
                [](const Call& call) { return map(ScalarOp::pow, {float_in(call, 0), call.promoted(1)}); });
  table.formula("minimum", binary(ScalarOp::min));
  table.formula("maximum", binary(ScalarOp::max));
  table.formula("clamp clamp.Tensor clamp_min clamp_min.Tensor", [](const Call& call) { return clamped(call, 1, 2); });
  table.formula("clamp_max clamp_max.Tensor", [](const Call& call) { return clamped(call, 2, 1); });
}

void add_functions(Table& table) {
  for (ScalarOp function : {ScalarOp::sqrt, ScalarOp::rsqrt, ScalarOp::exp, ScalarOp::log, ScalarOp::tanh,
                            ScalarOp::erf, ScalarOp::sin, ScalarOp::cos, ScalarOp::expm1, ScalarOp::log1p}) {
    table.formula(to_string(function), float_function(function));
  }
  for (ScalarOp function : {ScalarOp::floor, ScalarOp::ceil, ScalarOp::trunc, ScalarOp::round})
    table.formula(to_string(function), rounding(function));
}

void add_logic(Table& table) {
  table.formula("eq.Tensor eq.Scalar", comparison(ScalarOp::eq));
  table.formula("ne.Tensor ne.Scalar", comparison(ScalarOp::ne));
  table.formula("lt.Tensor lt.Scalar", comparison(ScalarOp::lt));
  table.formula("le.Tensor le.Scalar", comparison(ScalarOp::le));
  table.formula("gt.Tensor gt.Scalar", comparison(ScalarOp::lt, true));
  table.formula("ge.Tensor ge.Scalar", comparison(ScalarOp::le, true));
  table.formula("bitwise_and.Tensor bitwise_and.Scalar", binary(ScalarOp::bit_and));
  table.formula("bitwise_or.Tensor bitwise_or.Scalar", binary(ScalarOp::bit_or));
  table.formula("bitwise_xor.Tensor bitwise_xor.Scalar", binary(ScalarOp::bit_xor));
  table.formula("bitwise_not", [](const Call& call) { return ~call.tensor(0); });
  table.formula("logical_and", logical(ScalarOp::bit_and));
  table.formula("logical_or", logical(ScalarOp::bit_or));
  table.formula("logical_xor", logical(ScalarOp::bit_xor));
  table.formula("logical_not", [](const Call& call) { return ~call.as(0, DType::boolean); });
  table.formula("isnan", [](const Call& call) {
    const Tensor x = widened(call.tensor(0));
    return unequal(x, x);
  });
  table.formula("where.self", [](const Call& call) {
    const DType dtype = call.result().dtype;
    return map(ScalarOp::select, {call.as(0, DType::boolean), call.as(1, dtype), call.as(2, dtype)});
  });
  table.formula("masked_fill.Scalar masked_fill.Tensor", [](const Call& call) {
    return map(ScalarOp::select, {call.as(1, DType::boolean), call.filler(2), call.tensor(0)});
  });
}

}  // namespace

void add_arithmetic(Table& table) {
  add_operators(table);
  add_functions(table);
  add_logic(table);
}

}  // namespace ferrite
