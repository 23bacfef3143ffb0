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
  pow,
  add,
  sub,
  mul,
  div,  // integers: rounds toward zero, and the divisor must be positive
  min,  // min and max propagate NaN
  max,
  bit_and,
  bit_or,
  bit_xor,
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

/// The type that `op`, other than a cast, gives for these operands.
DType result_type(ScalarOp op, std::span<const DType> operands);

/// Throws unless `op` takes `operands` and gives `result`.
void check_types(ScalarOp op, std::span<const DType> operands, DType result);

/// Throws unless `op` can reduce values of `dtype`.
void check_reduction(ScalarOp op, DType dtype);

using Literal = std::variant<int64_t, double>;

/// The value that leaves a reduction by `op` unchanged.
Literal identity_of(ScalarOp op, DType dtype);

}  // namespace ferrite
