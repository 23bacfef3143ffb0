#include "lowering/table.h"

namespace ferrite {
namespace {

/// The quotient, rounded toward zero, and the remainder that goes with it.
struct Division {
  Tensor quotient;
  Tensor remainder;
  Tensor divisor;

  /// Whether rounding down gives one less.
  [[nodiscard]] Tensor is_above_floor() const {
    const Tensor is_negative = less(remainder, 0);
    const Tensor signs_differ = unequal(is_negative, less(divisor, 0));
    return unequal(remainder, 0) & signs_differ;
  }
};

Division divide_integers(const Call& call) {
  const Tensor a = call.numeric(0);
  Tensor b = call.promoted(1);
  const auto* number = call.argument(1).get<Expr>();
  const bool is_known = number != nullptr && number->is_constant() && *number != 0;
  // Eager's GPU kernels give some number instead.
  if (!is_known && call.is_on_cpu()) b = checked(b, unequal(b, 0), "ZeroDivisionError");
  const auto with_remainder = [&](const Tensor& quotient) { return Division{quotient, a - quotient * b, b}; };
  if (is_unsigned(a.dtype()) || (is_known && number->constant() > 0)) return with_remainder(a / b);
  const Tensor dividend = cast(abs(a), unsigned_type(a.dtype()));
  const Tensor magnitude = cast(dividend / cast(abs(b), dividend.dtype()), a.dtype());
  const Tensor negated = -magnitude;
  return with_remainder(where(less(a ^ b, 0), negated, magnitude));
}

/// The quotient is not rounded to a whole number yet.
Division divide_floats(const Tensor& a, const Tensor& b) {
  const Tensor remainder = map(ScalarOp::fmod, {a, b});
  return {(a - remainder) / b, remainder, b};
}

Division divide(const Call& call) {
  if (!is_float(call.result().dtype)) return divide_integers(call);
  const Tensor a = call.rounded(0);
  return divide_floats(a, call.rounded(1));
}

Tensor true_quotient(const Call& call) {
  const Tensor a = call.floating(0);
  // Eager's CUDA kernel multiplies by the reciprocal of a number.
  const bool multiplies = !call.is_on_cpu() && (!call.is_tensor(1) || call.type(1).device == Device{});
  return multiplies ? a * (1 / call.promoted(1)) : a / call.promoted(1);
}

Tensor truncated_quotient(const Call& call) {
  const DType dtype = call.result().dtype;
  if (!is_float(dtype)) return divide_integers(call).quotient;
  const Tensor quotient = true_quotient(call);
  return map(ScalarOp::trunc, {call.is_tensor(1) ? widened(cast(quotient, dtype)) : quotient});
}

/// As Python does it: `floor(a / b)` would be one too great where the quotient rounds up to a whole number.
Tensor floored_quotient(const Call& call) {
  if (!is_float(call.result().dtype)) {
    const Division parts = divide_integers(call);
    return parts.quotient - cast(parts.is_above_floor(), parts.quotient.dtype());
  }
  const Tensor a = call.promoted(0);
  const Tensor b = call.promoted(1);
  const Division parts = divide_floats(a, b);
  const Tensor nearly = parts.quotient - cast(parts.is_above_floor(), a.dtype());
  const Tensor below = floor(nearly);
  const Tensor whole = below + cast(less(0.5, nearly - below), a.dtype());
  const Tensor plain = a / b;
  const Tensor zero = copy_sign(whole, plain);
  const Tensor signed_whole = where(equal(nearly, 0), zero, whole);
  // A huge quotient is whole already, and past the range of `fmod`.
  const Tensor is_huge = less(0x1p100, abs(plain));
  const Tensor is_plain = is_huge & less(abs(a), kInfinity);
  return where(is_plain | equal(b, 0), plain, signed_whole);
}

Tensor quotient_by_mode(const Call& call) {
  if (!call.is_given(2)) return true_quotient(call);
  return call.text(2) == "floor" ? floored_quotient(call) : truncated_quotient(call);
}

Tensor floored_remainder(const Call& call) {
  const Division parts = divide(call);
  const Tensor raised = parts.remainder + parts.divisor;
  return where(parts.is_above_floor(), raised, parts.remainder);
}

}  // namespace

void add_division(Table& table) {
  table.formula("div.Tensor div.Scalar", true_quotient);
  table.formula("div.Tensor_mode div.Scalar_mode", quotient_by_mode);
  table.formula("prims::div", [](const Call& call) {
    return is_float(call.result().dtype) ? true_quotient(call) : truncated_quotient(call);
  });
  table.formula("floor_divide floor_divide.Scalar", floored_quotient);
  table.formula("remainder.Tensor remainder.Scalar remainder.Scalar_Tensor prims::remainder", floored_remainder);
  table.formula("fmod.Tensor fmod.Scalar prims::fmod", [](const Call& call) { return divide(call).remainder; });
  table.formula("reciprocal prims::reciprocal", [](const Call& call) { return 1 / call.floating(0); });
}

}  // namespace ferrite
