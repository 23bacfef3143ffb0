#pragma once
#include <cstdint>
#include <span>
#include <string>
#include <variant>

#include "types/dtype.h"

namespace ferrite {

/// The functions that both IRs apply element by element. Floats follow IEEE 754 and are never contracted or
/// reassociated; integers wrap around.
enum class ScalarOp : uint8_t {
  cast,
  bitcast,  // the same bits, as another type of the same size; neither is bool
  neg,
  abs,
  bit_not,
  floor,
  ceil,
  trunc,
  round,  // to even
  sqrt,
  rsqrt,
  recip,  // may be one unit in the last place off, unlike `div`
  exp,
  log,
  tanh,
  erf,
  sin,
  cos,
  expm1,
  log1p,
  exp2,
  log2,
  log10,
  tan,
  asin,
  acos,
  atan,
  erfc,
  lgamma,
  atan2,
  hypot,
  pow,
  fmod,  // exact, while the quotient is finite
  add,
  sub,
  mul,
  div,  // integers: rounds toward zero, and the divisor must be positive
  min,  // min and max propagate NaN
  max,
  bit_and,
  bit_or,
  bit_xor,
  shift_left,   // by the low bits of the amount, as many as count the type's bits
  shift_right,  // likewise; copies the sign if the type has one
  eq,
  ne,
  lt,
  le,
  fma,
  select,
};
inline constexpr ScalarOp kLastScalarOp = ScalarOp::select;

std::string to_string(ScalarOp op);

/// Roughly how many simple instructions `op` takes.
int cost(ScalarOp op);

int arity(ScalarOp op);

/// The type that `op`, other than a cast or bitcast, gives for these operands.
DType result_type(ScalarOp op, std::span<const DType> operands);

/// Throws unless `op` takes `operands` and gives `result`.
void check_types(ScalarOp op, std::span<const DType> operands, DType result);

/// Throws unless `op` can reduce values of `dtype`.
void check_reduction(ScalarOp op, DType dtype);

using Literal = std::variant<int64_t, double>;

/// The value that leaves a reduction by `op` unchanged.
Literal identity_of(ScalarOp op, DType dtype);

}  // namespace ferrite
