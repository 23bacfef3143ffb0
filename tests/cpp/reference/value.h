#pragma once
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "types/scalar_op.h"

namespace ferrite::reference {

/// One element, with a running bound on how far a correct back end may be from it. Most operations are exact, so most
/// results are compared bit for bit; only approximate functions and float reductions open a gap.
struct Value {
  int64_t integer = 0;  // of an integer or boolean type, extended to 64 bits
  double real = 0;      // of a float type
  double slack = 0;     // infinite where any result will do
};

/// The error granted to exp, log and their like, in units in the last place.
inline constexpr double kApproximationUlps = 4;

/// The nearest value of a float type, or the wrapped value of an integer type.
Value make_real(double real, DType dtype);
Value make_integer(int64_t integer, DType dtype);
Value make_literal(const Literal& literal, DType dtype);

/// The distance from `real` to the next value of `dtype` that is further from zero.
double unit_in_last_place(double real, DType dtype);

Value read_value(const std::byte* address, DType dtype);
void write_value(std::byte* address, const Value& value, DType dtype);

/// `op` of `operands`, the last of which has type `from`.
Value apply(ScalarOp op, std::span<const Value> operands, DType from, DType to);
/// The first none, one, two, ... and all of `elements`, combined.
std::vector<Value> scan(ScalarOp op, std::span<const Value> elements, DType dtype);

bool agrees(const Value& actual, const Value& expected, DType dtype);
std::string describe(const Value& value, DType dtype);

}  // namespace ferrite::reference
