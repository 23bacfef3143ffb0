#include "cpu/vector_math.h"

#include <algorithm>
#include <initializer_list>
#include <limits>
#include <numbers>
#include <ranges>

#include "cpu/notation.h"

// Each polynomial is the minimax fit of its function's relative error over the stated interval, with the coefficients
// rounded to f32 one at a time, lowest first, and the rest fitted again.
namespace ferrite::cpu {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kLn2High = std::numbers::ln2_v<float>;
constexpr double kLn2Low = std::numbers::ln2 - kLn2High;
constexpr int kFractionBits = 23;
constexpr int kExponentBias = 127;
constexpr int64_t kSignBit = 0x80000000;
/// Adding this rounds a small f32 to an integer, and leaves that integer in the low bits of the sum.
constexpr double kRounder = 0x1.8p23;

Value bits_of(Value x) { return reinterpret(x, DType::i32); }
Value from_bits(Value bits) { return reinterpret(bits, DType::f32); }
Value with_sign_of(Value x, Value magnitude) { return from_bits(bits_of(abs(magnitude)) | (bits_of(x) & kSignBit)); }

/// c0 + c1 x + c2 x^2 + ...
Value polynomial(Value x, std::initializer_list<double> coefficients) {
  Value sum = like(x, *std::rbegin(coefficients));
  for (const double coefficient : coefficients | std::views::reverse | std::views::drop(1))
    sum = fma(sum, x, coefficient);
  return sum;
}

/// (e^r - 1 - r) / r^2 for |r| <= ln(2) / 2.
Value exp_remainder(Value r) {
  return polynomial(r, {0.49999997, 0.166665465, 0.0416674353, 0.00836625881, 0.00138706458});
}

/// e^x = 2^n e^r. The power of two is applied in two halves, so that the last product overflows or underflows
/// correctly.
Value inline_exp(Value x) {
  // The lower limit is far below the denormals, which are slow to produce: masked attention scores end up there.
  x = min(max(x, -150.0), 89.0);
  constexpr double kShift = kRounder + (2 * kExponentBias);
  const Value shifted = fma(x, std::numbers::log2e, kShift);
  const Value n = shifted - kShift;
  const Value r = fma(n, -kLn2Low, fma(n, -kLn2High, x));
  const Value first_half = (bits_of(shifted) >> 1) << kFractionBits;
  const Value second_half = (bits_of(shifted) << kFractionBits) - first_half;
  return fma(fma(exp_remainder(r), r, 1.0), r, 1.0) * from_bits(first_half) * from_bits(second_half);
}

/// e^x - 1 for |x| < 20. One word of ln(2) will do, because the callers flatten out as |x| grows.
Value moderate_expm1(Value x) {
  constexpr double kShift = kRounder + kExponentBias;
  const Value shifted = fma(x, std::numbers::log2e, kShift);
  const Value r = fma(shifted - kShift, -kLn2High, x);
  const Value scale = from_bits(bits_of(shifted) << kFractionBits);
  return fma(fma(exp_remainder(r), r * r, r), scale, scale - 1.0);
}

/// tanh(a) = (e^2a - 1) / (e^2a + 1), which rounds to 1 beyond 9.02.
Value inline_tanh(Value x) {
  const Value a = min(abs(x), 9.5);
  const Value e = moderate_expm1(a + a);
  return with_sign_of(x, e / (e + 2.0));
}

/// erf(a) = 1 - e^-t, where t / a is smooth enough on [0, 4] for one polynomial. Beyond 3.92, erf rounds to 1.
Value inline_erf(Value x) {
  const Value a = min(abs(x), 4.0);
  const Value excess = polynomial(a, {0.128379166, 0.636619568, 0.102776304, -0.0191478226, -0.000169503255,
                                      0.00167567318, -0.000637359801, 0.000118859614, -9.38767334e-06});
  return with_sign_of(x, moderate_expm1(-fma(excess, a, a)));
}

/// log(x) = e ln(2) + log(1 + f), with 1 + f in [sqrt(1/2), sqrt(2)).
Value inline_log(Value x) {
  constexpr int64_t kSqrtHalfBits = 0x3F3504F3;
  const Value is_denormal = x < std::numeric_limits<float>::min();
  const Value bits = bits_of(select(is_denormal, x * 0x1p23, x));
  const Value exponent = (bits - kSqrtHalfBits) >> kFractionBits;
  const Value f = from_bits(bits - (exponent << kFractionBits)) - 1.0;
  const Value e = convert(exponent, DType::f32) - select(is_denormal, like(x, 23.0), 0.0);
  const Value remainder = polynomial(f, {-0.499999881, 0.333333254, -0.250016093, 0.200020134, -0.166084304,
                                         0.141805962, -0.132475004, 0.129147291, -0.0762317032});
  const Value result = fma(e, kLn2High, fma(remainder * f, f, e * kLn2Low) + f);
  const Value not_positive = select(equal(x, 0.0), like(x, -kInfinity), std::numeric_limits<double>::quiet_NaN());
  return select(x > 0.0, select(x < kInfinity, result, x), not_positive);
}

Value call_helper(ScalarOp op, std::span<const Value> operands) {
  Builder& builder = *operands.front().builder;
  const DType dtype = operands.front().dtype;
  const int lanes = std::ranges::max(operands, {}, &Value::lanes).lanes;
  const int native = builder.processor().lanes(dtype);
  const auto on_lanes = [&](int count, auto pick) {
    return call_helper(op, mapped(operands, [&](Value each) {
                         return shuffle(broadcast(each, lanes), broadcast(each, lanes), count, pick);
                       }));
  };
  if (lanes < native) return slice(on_lanes(native, [&](int lane) { return lane % lanes; }), 0, lanes);
  if (lanes > native) {
    const Value low = on_lanes(lanes / 2, std::identity());
    return concatenate(low, on_lanes(lanes / 2, [&](int lane) { return (lanes / 2) + lane; }));
  }
  const int64_t slot = (2 * (std::ranges::find(kHelperOps, op) - kHelperOps.begin())) + (dtype == DType::f64 ? 1 : 0);
  return builder.call(builder.offset(builder.parameters().helpers, builder.constant(slot)),
                      mapped(operands, [&](Value each) { return broadcast(each, lanes); }));
}

/// `usual`, but `op` of `x` by the helper in lanes where `is_unusual` holds.
Value or_helper_where(Value is_unusual, ScalarOp op, Value x, Value usual) {
  Builder& builder = *x.builder;
  const Variable result = builder.variable(usual);
  builder.rarely(builder.any(is_unusual), [&] { result.set(select(is_unusual, call_helper(op, {&x, 1}), usual)); });
  return result.get();
}

/// |x| = q pi/2 + r with |r| <= pi/4. Three words of pi/2 are enough up to a limit that real angles stay under.
Value inline_sin_or_cos(ScalarOp op, Value x) {
  constexpr double kLimit = 1e5;
  const Value a = abs(x);
  const Value shifted = fma(a, 2 * std::numbers::inv_pi, kRounder);
  Value r = a;
  for (const double word : {0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50}) r = fma(shifted - kRounder, -word, r);
  const Value square = r * r;
  const Value sine = fma(polynomial(square, {-0.166666538, 0.00833210442, -0.000195074637}) * square, r, r);
  const Value cosine = polynomial(square, {1.0, -0.5, 0.0416666456, -0.00138872943, 2.44294188e-05});
  const Value quadrant = bits_of(shifted) + (op == ScalarOp::cos ? 1 : 0);
  const Value sign = op == ScalarOp::cos ? quadrant << 30 : (quadrant << 30) ^ bits_of(x);
  const Value result = from_bits(bits_of(select((quadrant << 31) < 0, cosine, sine)) ^ (sign & kSignBit));
  return or_helper_where(a > kLimit, op, x, result);
}

}  // namespace

Value transcendental(ScalarOp op, std::span<const Value> operands) {
  const Value x = operands.front();
  // SLEEF's log1p overflows near the greatest numbers, where adding one changes nothing.
  if (op == ScalarOp::log1p) return or_helper_where(x > 1e30, ScalarOp::log, x, call_helper(op, operands));
  if (x.dtype != DType::f32) return call_helper(op, operands);
  switch (op) {
    case ScalarOp::exp:
      return inline_exp(x);
    case ScalarOp::log:
      return inline_log(x);
    case ScalarOp::tanh:
      return inline_tanh(x);
    case ScalarOp::erf:
      return inline_erf(x);
    case ScalarOp::sin:
    case ScalarOp::cos:
      return inline_sin_or_cos(op, x);
    default:
      return call_helper(op, operands);
  }
}

}  // namespace ferrite::cpu
