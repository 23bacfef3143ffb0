#include <numbers>

#include "lowering/table.h"
#include "support/format.h"

namespace ferrite {
namespace {

using std::numbers::ln2;
using std::numbers::pi;

/// From here on, adding one to a square changes nothing, also in f64.
constexpr double kHuge = 0x1p28;

/// Half of e^a, which is finite a little longer than e^a is.
Tensor half_exp(const Tensor& a) {
  const Tensor root = exp(a * 0.5);
  return root * 0.5 * root;
}

Tensor sinh(const Tensor& x) {
  const Tensor a = abs(x);
  const Tensor t = expm1(a);
  const Tensor moderate = (t + t / (t + 1)) * 0.5;
  const Tensor large = half_exp(a);
  return copy_sign(where(less(a, 64), moderate, large), x);
}

Tensor cosh(const Tensor& x) {
  const Tensor a = abs(x);
  const Tensor t = exp(a);
  const Tensor moderate = (t + 1 / t) * 0.5;
  const Tensor large = half_exp(a);
  return where(less(a, 64), moderate, large);
}

/// log1p(excess), or log(2 a) where the excess would overflow.
Tensor inverse_hyperbolic(const Tensor& a, const Tensor& excess) {
  const Tensor is_huge = less(kHuge, a);
  const Tensor logarithm = log1p(where(is_huge, a, excess));
  return where(is_huge, logarithm + ln2, logarithm);
}

Tensor asinh(const Tensor& x) {
  const Tensor a = abs(x);
  const Tensor root = sqrt(fma(a, a, 1));
  return copy_sign(inverse_hyperbolic(a, fma(a, a / (1 + root), a)), x);
}

Tensor acosh(const Tensor& x) {
  const Tensor t = x - 1;
  const Tensor y = inverse_hyperbolic(x, t + sqrt(t * (x + 1)));
  return where(less(x, 1), kNan, y);
}

Tensor atanh(const Tensor& x) {
  const Tensor a = abs(x);
  const Tensor twice = a + a;
  return copy_sign(log1p(twice / (1 - a)) * 0.5, x);
}

/// Reflects a negative argument, steps up to 10 by the recurrence, and takes the asymptotic series from there.
Tensor digamma(const Tensor& x) {
  constexpr int kAsymptoticFrom = 10;
  const Tensor is_negative = less(x, 0);
  Tensor y = where(is_negative, 1 - x, x);
  Tensor steps = scalar_like(x, {0.0});
  for (int step = 0; step < kAsymptoticFrom; ++step) {
    const Tensor is_low = less(y, kAsymptoticFrom);
    steps = steps + where(is_low, 1 / y, 0);
    y = y + cast(is_low, y.dtype());
  }
  const Tensor z = 1 / square(y);
  Tensor series = scalar_like(x, {1.0 / 12});
  for (double term : {-691.0 / 32760, 1.0 / 132, -1.0 / 240, 1.0 / 252, -1.0 / 120, 1.0 / 12})
    series = fma(series, z, term);
  const Tensor correction = fma(series, z, 0.5 / y) + steps;
  const Tensor positive = log(y) - correction;
  const Tensor fraction = x - map(ScalarOp::round, {x});
  const Tensor reflected = positive - pi / map(ScalarOp::tan, {fraction * pi});
  const Tensor negative = where(equal(fraction, 0), kNan, reflected);
  return where(is_negative, negative, positive);
}

Tensor sinc(const Tensor& x) {
  const Tensor angle = x * pi;
  const Tensor ratio = map(ScalarOp::sin, {angle}) / angle;
  return where(equal(x, 0), 1, ratio);
}

Tensor entropy(const Tensor& x) {
  const Tensor positive = -(x * log(x));
  const Tensor from_zero = where(equal(x, 0), 0, positive);
  return where(less(x, 0), -kInfinity, from_zero);
}

/// x times a logarithm of y, and zero for an x of zero unless y is NaN.
auto times_logarithm(ScalarOp logarithm) {
  return [=](const Call& call) {
    const Tensor x = call.floating(0);
    const Tensor y = call.floating(1);
    const Tensor product = x * map(logarithm, {y});
    const Tensor is_number = equal(y, y);
    return where(equal(x, 0) & is_number, 0, product);
  };
}

auto log_of_sum(ScalarOp power, double scale) {
  return [=](const Call& call) {
    const Tensor a = call.floating(0);
    const Tensor b = call.floating(1);
    // Equal infinities have no difference.
    const Tensor difference = -abs(a - b);
    const Tensor rest = log1p(map(power, {where(equal(a, b), 0, difference)}));
    return fma(rest, scale, maximum(a, b));
  };
}

Tensor logit(const Call& call) {
  Tensor x = call.floating(0);
  if (call.is_given(1) && call.real(1) >= 0) {
    const Tensor lowest = call.promoted(1);
    const Tensor capped = minimum(x, 1 - lowest);
    x = where(less(x, lowest), lowest, capped);
  }
  return log(x / (1 - x));
}

Tensor logit_backward(const Call& call) {
  const Tensor gradient = call.floating(0);
  const Tensor x = call.floating(1);
  const bool clamps = call.is_given(2) && call.real(2) >= 0;
  const Tensor lowest = scalar_like(x, {clamps ? call.real(2) : 0});
  const Tensor inside = gradient / (x * (1 - x));
  const Tensor is_low = less(x, lowest);
  return where(is_low | less(1 - lowest, x), clamps ? 0 : kNan, inside);
}

}  // namespace

void add_functions(Table& table) {
  using enum ScalarOp;
  for (ScalarOp function : {sqrt, rsqrt, exp, log, tanh, erf, sin, cos, expm1, log1p, exp2, log2, log10, tan, asin,
                            acos, atan, erfc, lgamma}) {
    table.formula(format("{0} prims::{0}", function),
                  [=](const Call& call) { return map(function, {call.floating(0)}); });
  }
  for (ScalarOp function : {atan2, hypot}) {
    table.formula(format("{0} prims::{0}", function),
                  [=](const Call& call) { return map(function, {call.floating(0), call.floating(1)}); });
  }
  const auto unary = [&](std::string_view names, Tensor (*function)(const Tensor&)) {
    table.formula(names, [=](const Call& call) { return function(call.floating(0)); });
  };
  unary("sinh prims::sinh", sinh);
  unary("cosh prims::cosh", cosh);
  unary("asinh prims::asinh", asinh);
  unary("acosh prims::acosh", acosh);
  unary("atanh prims::atanh", atanh);
  unary("digamma prims::digamma", digamma);
  unary("sinc", sinc);
  unary("special_entr", entropy);
  table.formula("xlogy.Tensor xlogy.Scalar_Self xlogy.Scalar_Other", times_logarithm(log));
  table.formula("special_xlog1py special_xlog1py.self_scalar special_xlog1py.other_scalar", times_logarithm(log1p));
  table.formula("logaddexp", log_of_sum(exp, 1));
  table.formula("logaddexp2", log_of_sum(exp2, std::numbers::log2e));
  table.formula("logit", logit);
  table.formula("logit_backward", logit_backward);
}

}  // namespace ferrite
