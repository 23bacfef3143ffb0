#pragma once
#include "ptx.cuh"

DEVICE f32 widen_bf16(bf16 x) { return __uint_as_float(u32(x) << 16); }

DEVICE f64 minimum(f64 a, f64 b) { return a < b || a != a ? a : b; }
DEVICE f64 maximum(f64 a, f64 b) { return a > b || a != a ? a : b; }

/// Rounds down, and gives zero for a divisor of zero.
template <class Signed>
DEVICE Signed floor_divide(Signed a, Signed b) {
  const Signed dividend = b == 0 ? 0 : a;
  const Signed divisor = b == 0 ? 1 : b;
  const Signed quotient = dividend / divisor;
  return quotient - (quotient * divisor != dividend && (dividend < 0) != (divisor < 0));
}

// For results that end in half precision. The relative error of each is below 2^-14.

/// Squaring reaches the denormals in fewer instructions than `ex2` takes to.
DEVICE f32 fast_exp(f32 x) {
  const f32 root = flushing_exp2(x * 0.721347520f);
  return root * root;
}

// Below this, `tanh` and `erf` are linear to 2^-15, while their formulas cancel.
constexpr f32 kLinearRange = 0x1p-7f;

DEVICE f32 fast_tanh(f32 x) {
  const f32 y = fmaf(flushing_recip(flushing_exp2(fabsf(x) * 2.88539008f) + 1.0f), -2.0f, 1.0f);
  return fabsf(x) < kLinearRange ? x : copysignf(y, x);
}

/// 1 - 2^(|x| p(|x|)). The fit keeps 1 - erf accurate too, which is what the tail of GELU is made of.
DEVICE f32 fast_erf(f32 x) {
  const f32 a = minimum(fabsf(x), 4.2f);
  f32 p = 5.4524695e-05f;
  p = fmaf(p, a, -0.000193703461f);
  p = fmaf(p, a, -0.0028905592f);
  p = fmaf(p, a, 0.030059458f);
  p = fmaf(p, a, -0.149264711f);
  p = fmaf(p, a, -0.918263683f);
  p = fmaf(p, a, -1.62791812f);
  const f32 y = 1.0f - flushing_exp2(p * a);
  return a < kLinearRange ? x * 1.12837917f : copysignf(y, x);
}
