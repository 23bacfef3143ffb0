#include "cuda/scalar_code.h"

#include <array>
#include <bit>
#include <cmath>

#include "support/error.h"

namespace ferrite::cuda {
namespace {

// In the patterns below, {0} to {2} are the operands.
using Pattern = std::string;

Pattern approximate_pattern(ScalarOp op) {
  switch (op) {
    case ScalarOp::sqrt:
    case ScalarOp::exp:
    case ScalarOp::tanh:
    case ScalarOp::erf:
      return "fast_" + to_string(op) + "({0})";
    case ScalarOp::div:
      return "fast_div({0}, {1})";
    default:
      return "";
  }
}

Pattern float_pattern(ScalarOp op, DType dtype) {
  const std::string suffix = dtype == DType::f32 ? "f" : "";
  switch (op) {
    case ScalarOp::neg:
      return "-{0}";
    case ScalarOp::abs:
      return "fabs" + suffix + "({0})";
    case ScalarOp::round:
      return "rint" + suffix + "({0})";
    case ScalarOp::recip:
      return dtype == DType::f32 ? "fast_recip({0})" : "1.0 / {0}";
    case ScalarOp::fma:
      return "fma" + suffix + "({0}, {1}, {2})";
    case ScalarOp::add:
      return "{0} + {1}";
    case ScalarOp::sub:
      return "{0} - {1}";
    case ScalarOp::mul:
      return "{0} * {1}";
    case ScalarOp::div:
      return "{0} / {1}";
    case ScalarOp::min:
      return "minimum({0}, {1})";
    case ScalarOp::max:
      return "maximum({0}, {1})";
    default:
      return to_string(op) + suffix + (arity(op) == 1 ? "({0})" : "({0}, {1})");
  }
}

Pattern integer_pattern(ScalarOp op, DType dtype) {
  // Arithmetic is unsigned, since it must wrap around.
  const std::string bits = byte_size(dtype) == 8 ? "u64" : "u32";
  const std::string amount = "({1} & " + to_string((8 * byte_size(dtype)) - 1) + ")";
  switch (op) {
    case ScalarOp::neg:
      return "0 - " + bits + "({0})";
    case ScalarOp::abs:
      return is_unsigned(dtype) ? "{0}" : "{0} < 0 ? 0 - " + bits + "({0}) : " + bits + "({0})";
    case ScalarOp::bit_not:
      return dtype == DType::boolean ? "!{0}" : "~{0}";
    case ScalarOp::add:
      return bits + "({0}) + " + bits + "({1})";
    case ScalarOp::sub:
      return bits + "({0}) - " + bits + "({1})";
    case ScalarOp::mul:
      return bits + "({0}) * " + bits + "({1})";
    case ScalarOp::div:
      // An idle thread computes too, and has loaded zeros.
      return "{0} / ({1} > 0 ? {1} : 1)";
    case ScalarOp::min:
      return "{0} < {1} ? {0} : {1}";
    case ScalarOp::max:
      return "{0} < {1} ? {1} : {0}";
    case ScalarOp::bit_and:
      return "{0} & {1}";
    case ScalarOp::bit_or:
      return "{0} | {1}";
    case ScalarOp::bit_xor:
      return "{0} ^ {1}";
    case ScalarOp::shift_left:
      return bits + "({0}) << " + amount;
    case ScalarOp::shift_right:
      return "{0} >> " + amount;
    default:
      fail("{} is not defined on {}", op, dtype);
  }
}

Pattern exact_pattern(ScalarOp op, DType dtype) {
  switch (op) {
    case ScalarOp::eq:
      return "{0} == {1}";
    case ScalarOp::ne:
      return "{0} != {1}";
    case ScalarOp::lt:
      return "{0} < {1}";
    case ScalarOp::le:
      return "{0} <= {1}";
    case ScalarOp::select:
      return "{0} ? {1} : {2}";
    default:
      return is_float(dtype) ? float_pattern(op, dtype) : integer_pattern(op, dtype);
  }
}

}  // namespace

std::string literal_code(const Literal& literal, DType dtype) {
  if (!is_float(dtype)) {
    const int64_t value = std::get<int64_t>(literal);
    return value < 0 ? format("{}(-{}ull)", dtype, -static_cast<uint64_t>(value)) : format("{}({})", dtype, value);
  }
  const double value = std::get<double>(literal);
  if (dtype == DType::f64) {
    if (std::isfinite(value)) return format("f64({})", value);
    return format("__longlong_as_double({}ull)", std::bit_cast<uint64_t>(value));
  }
  const auto single = static_cast<float>(value);
  if (std::isfinite(single)) return format("f32({})", static_cast<double>(single));
  return format("__uint_as_float({}u)", std::bit_cast<uint32_t>(single));
}

std::string identity_code(const Statement& combining) {
  return literal_code(identity_of(combining.op, combining.dtype), combining.dtype);
}

std::string operation_code(ScalarOp op, DType dtype, std::span<const std::string> operands, bool approximate) {
  Pattern pattern = approximate && dtype == DType::f32 ? approximate_pattern(op) : "";
  if (pattern.empty()) pattern = exact_pattern(op, dtype);
  return format(pattern, operands.front(), operands[operands.size() / 2], operands.back());
}

std::string cast_code(const std::string& operand, DType from, DType to) {
  if (from == to) return operand;
  if (is_half(from)) return cast_code(format("widen_{}({})", from, operand), DType::f32, to);
  // As in PyTorch, a negative float wraps around into a narrow or unsigned integer.
  const bool goes_through_i64 = is_float(from) && is_integer(to) && to != DType::i32 && byte_size(to) < 8;
  return format(goes_through_i64 ? "{}(i64({}))" : "{}({})", to, operand);
}

std::string bitcast_code(const std::string& operand, DType from, DType to) {
  if (from == to) return operand;
  if (from == DType::f32) return format("{}(__float_as_uint({}))", to, operand);
  if (from == DType::f64) return format("{}(__double_as_longlong({}))", to, operand);
  if (to == DType::f32 || to == DType::f64)
    return format(to == DType::f32 ? "__uint_as_float({})" : "__longlong_as_double({})", operand);
  return format("{}({})", to, operand);
}

std::string combiner_code(ScalarOp op, DType dtype) {
  const std::array<std::string, 2> operands{"a", "b"};
  return format("[]({0} a, {0} b) -> {0} {{ return {1}; }}", dtype, operation_code(op, dtype, operands));
}

}  // namespace ferrite::cuda
