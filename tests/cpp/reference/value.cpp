#include "reference/value.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <map>

#include "support/error.h"

namespace ferrite::reference {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

struct FloatFormat {
  int digits;
  int max_exponent;
};

FloatFormat format_of(DType dtype) {
  if (dtype == DType::f16) return {11, 15};
  if (dtype == DType::bf16) return {8, 127};
  return dtype == DType::f32 ? FloatFormat{24, 127} : FloatFormat{53, 1023};
}

double decode_f16(uint64_t bits) {
  const int exponent = static_cast<int>((bits >> 10U) & 31U);
  const auto fraction = static_cast<double>(bits & 1023U);
  double size = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? kInfinity : kNan;
  return (bits & 0x8000U) != 0 ? -size : size;
}

uint64_t encode_f16(double real) {
  const uint64_t sign = std::signbit(real) ? 0x8000 : 0;
  if (!std::isfinite(real)) return sign | (std::isnan(real) ? 0x7E00U : 0x7C00U);
  const int exponent = real == 0 ? -14 : std::max(std::ilogb(real), -14);
  return sign | static_cast<uint64_t>(((exponent + 14) * 1024) + std::ldexp(std::abs(real), 10 - exponent));
}

Value cast(const Value& value, DType from, DType to) {
  if (to == DType::boolean)
    return {.integer = static_cast<int64_t>(is_float(from) ? value.real != 0 : value.integer != 0)};
  if (is_float(to)) {
    long double exact = from == DType::u64 ? static_cast<long double>(static_cast<uint64_t>(value.integer))
                                           : static_cast<long double>(value.integer);
    if (is_float(from)) exact = value.real;
    // Like PyTorch, reach half precision by way of f32.
    return make_real(to == DType::f64 ? static_cast<double>(exact) : static_cast<float>(exact), to);
  }
  if (!is_float(from)) return make_integer(value.integer, to);
  const double whole = std::trunc(value.real);
  if (to == DType::u64 && whole >= 0 && whole < 0x1p64) return {static_cast<int64_t>(static_cast<uint64_t>(whole))};
  // PyTorch defines negative floats as u8 by way of a wider integer. Everything else out of range is unspecified.
  const DType range = to == DType::u8 ? DType::i32 : to;
  const bool fits = to != DType::u64 && whole >= static_cast<double>(lowest_integer(range)) &&
                    whole < static_cast<double>(highest_integer(range)) + 1;
  return fits ? make_integer(static_cast<int64_t>(whole), to) : Value{.slack = kInfinity};
}

int64_t integer_result(ScalarOp op, uint64_t a, uint64_t b, DType dtype) {
  const auto less = [&](uint64_t x, uint64_t y) {
    return is_unsigned(dtype) ? x < y : static_cast<int64_t>(x) < static_cast<int64_t>(y);
  };
  const uint64_t amount = b % (uint64_t{8} * byte_size(dtype));
  const auto bits = [&]() -> uint64_t {
    switch (op) {
      case ScalarOp::neg:
        return -a;
      case ScalarOp::abs:
        return less(a, 0) ? -a : a;
      case ScalarOp::bit_not:
        return dtype == DType::boolean ? a ^ 1U : ~a;
      case ScalarOp::add:
        return a + b;
      case ScalarOp::sub:
        return a - b;
      case ScalarOp::mul:
        return a * b;
      case ScalarOp::div:
        check(less(0, b), "the divisor {} is not positive", static_cast<int64_t>(b));
        return less(a, 0) ? -(-a / b) : a / b;
      case ScalarOp::min:
        return less(a, b) ? a : b;
      case ScalarOp::max:
        return less(a, b) ? b : a;
      case ScalarOp::bit_and:
        return a & b;
      case ScalarOp::bit_or:
        return a | b;
      case ScalarOp::bit_xor:
        return a ^ b;
      case ScalarOp::shift_left:
        return a << amount;
      case ScalarOp::shift_right:
        return less(a, 0) ? ~(~a >> amount) : a >> amount;
      case ScalarOp::eq:
        return static_cast<uint64_t>(a == b);
      case ScalarOp::ne:
        return static_cast<uint64_t>(a != b);
      case ScalarOp::lt:
        return static_cast<uint64_t>(less(a, b));
      case ScalarOp::le:
        return static_cast<uint64_t>(!less(b, a));
      default:
        fail("{} is not defined on {}", op, dtype);
    }
  };
  return static_cast<int64_t>(bits());
}

/// Doubles have enough digits that rounding their sum, product, quotient or root again to f32 is exact.
double real_result(ScalarOp op, double a, double b, double c, DType dtype) {
  static const std::map<ScalarOp, double (*)(double)> kFunctions{
      {ScalarOp::abs, std::fabs},    {ScalarOp::floor, std::floor},     {ScalarOp::ceil, std::ceil},
      {ScalarOp::trunc, std::trunc}, {ScalarOp::round, std::nearbyint}, {ScalarOp::sqrt, std::sqrt},
      {ScalarOp::exp, std::exp},     {ScalarOp::log, std::log},         {ScalarOp::tanh, std::tanh},
      {ScalarOp::erf, std::erf},     {ScalarOp::sin, std::sin},         {ScalarOp::cos, std::cos},
      {ScalarOp::expm1, std::expm1}, {ScalarOp::log1p, std::log1p},     {ScalarOp::exp2, std::exp2},
      {ScalarOp::log2, std::log2},   {ScalarOp::log10, std::log10},     {ScalarOp::tan, std::tan},
      {ScalarOp::asin, std::asin},   {ScalarOp::acos, std::acos},       {ScalarOp::atan, std::atan},
      {ScalarOp::erfc, std::erfc},   {ScalarOp::lgamma, std::lgamma},
  };
  if (const auto found = kFunctions.find(op); found != kFunctions.end()) return found->second(a);
  switch (op) {
    case ScalarOp::neg:
      return -a;
    case ScalarOp::rsqrt:
      return 1 / std::sqrt(a);
    case ScalarOp::recip:
      return 1 / a;
    case ScalarOp::atan2:
      return std::atan2(a, b);
    case ScalarOp::hypot:
      return std::hypot(a, b);
    case ScalarOp::pow:
      return std::pow(a, b);
    case ScalarOp::fmod:
      return std::fmod(a, b);
    case ScalarOp::add:
      return a + b;
    case ScalarOp::sub:
      return a - b;
    case ScalarOp::mul:
      return a * b;
    case ScalarOp::div:
      return a / b;
    case ScalarOp::min:
      return std::isunordered(a, b) ? kNan : std::min(a, b);
    case ScalarOp::max:
      return std::isunordered(a, b) ? kNan : std::max(a, b);
    case ScalarOp::eq:
      return static_cast<double>(a == b);
    case ScalarOp::ne:
      return static_cast<double>(a != b);
    case ScalarOp::lt:
      return static_cast<double>(a < b);
    case ScalarOp::le:
      return static_cast<double>(a <= b);
    case ScalarOp::fma:
      if (dtype == DType::f64) return std::fma(a, b, c);
      return std::fma(static_cast<float>(a), static_cast<float>(b), static_cast<float>(c));
    default:
      fail("{} is not defined on {}", op, dtype);
  }
}

/// The result for operands that are taken as exact.
Value apply_exactly(ScalarOp op, const std::array<Value, 3>& in, DType from, DType to) {
  if (op == ScalarOp::cast) return cast(in[0], from, to);
  if (op == ScalarOp::bitcast) {
    if (std::isnan(in[0].real)) return {.slack = kInfinity};
    std::array<std::byte, sizeof(double)> bytes{};
    write_value(bytes.data(), in[0], from);
    return read_value(bytes.data(), to);
  }
  if (!is_float(from)) return make_integer(integer_result(op, in[0].integer, in[1].integer, from), to);
  const double real = real_result(op, in[0].real, in[1].real, in[2].real, from);
  if (to == DType::boolean) return {.integer = static_cast<int64_t>(real)};
  Value result = make_real(real, to);
  const bool is_approximate = op >= ScalarOp::rsqrt && op <= ScalarOp::pow;
  const bool is_special = !std::isfinite(result.real) || (real == 0 && (in[0].real == 0 || std::isinf(in[0].real)));
  if (is_approximate && !is_special) {
    result.slack = (op == ScalarOp::recip ? 1 : kApproximationUlps) * unit_in_last_place(result.real, to);
  }
  // SLEEF states these limits, and eager has them too.
  const bool has_huge_quotient =
      op == ScalarOp::fmod && std::abs(in[0].real / in[1].real) > (to == DType::f32 ? 1e38 : 1e300);
  if (has_huge_quotient || (op == ScalarOp::lgamma && in[0].real > 4e36)) result.slack = kInfinity;
  if (op == ScalarOp::lgamma && !is_special) result.slack += kApproximationUlps * unit_in_last_place(1, to);
  // Eager does not say which of two zeros is the greater.
  if ((op == ScalarOp::min || op == ScalarOp::max) && in[0].real == 0 && in[1].real == 0 &&
      std::signbit(in[0].real) != std::signbit(in[1].real)) {
    result.slack = std::numeric_limits<double>::denorm_min();
  }
  return result;
}

double distance(const Value& a, const Value& b, DType dtype) {
  if (!is_float(dtype)) return a.integer == b.integer ? 0 : kInfinity;
  if (a.real == b.real || (std::isnan(a.real) && std::isnan(b.real))) return 0;
  return std::isunordered(a.real, b.real) ? kInfinity : std::abs(a.real - b.real);
}

}  // namespace

double unit_in_last_place(double real, DType dtype) {
  const auto [digits, max_exponent] = format_of(dtype);
  return std::ldexp(1.0, std::clamp(std::ilogb(real), 1 - max_exponent, max_exponent) - digits + 1);
}

Value make_real(double real, DType dtype) {
  if (dtype == DType::f32) return {.real = static_cast<float>(real)};
  if (dtype == DType::f64 || !std::isfinite(real) || real == 0) return {.real = real};
  const double unit = unit_in_last_place(real, dtype);
  const double rounded = std::nearbyint(real / unit) * unit;
  return {.real = std::ilogb(rounded) > format_of(dtype).max_exponent ? std::copysign(kInfinity, real) : rounded};
}

Value make_integer(int64_t integer, DType dtype) {
  if (dtype == DType::boolean) return {.integer = integer & 1};
  const int spare = 64 - (8 * byte_size(dtype));
  const uint64_t raised = static_cast<uint64_t>(integer) << spare;
  return {.integer =
              is_unsigned(dtype) ? static_cast<int64_t>(raised >> spare) : static_cast<int64_t>(raised) >> spare};
}

Value make_literal(const Literal& literal, DType dtype) {
  return is_float(dtype) ? make_real(std::get<double>(literal), dtype)
                         : make_integer(std::get<int64_t>(literal), dtype);
}

Value read_value(const std::byte* address, DType dtype) {
  uint64_t bits = 0;
  std::memcpy(&bits, address, byte_size(dtype));
  switch (dtype) {
    case DType::f16:
      return {.real = decode_f16(bits)};
    case DType::bf16:
      return {.real = std::bit_cast<float>(static_cast<uint32_t>(bits << 16U))};
    case DType::f32:
      return {.real = std::bit_cast<float>(static_cast<uint32_t>(bits))};
    case DType::f64:
      return {.real = std::bit_cast<double>(bits)};
    // The whole byte, so that a bool other than 0 or 1 is seen.
    case DType::boolean:
      return {.integer = static_cast<int64_t>(bits)};
    default:
      return make_integer(static_cast<int64_t>(bits), dtype);
  }
}

void write_value(std::byte* address, const Value& value, DType dtype) {
  auto bits = static_cast<uint64_t>(value.integer);
  if (dtype == DType::f16) bits = encode_f16(value.real);
  if (dtype == DType::bf16) bits = std::bit_cast<uint32_t>(static_cast<float>(value.real)) >> 16U;
  if (dtype == DType::f32) bits = std::bit_cast<uint32_t>(static_cast<float>(value.real));
  if (dtype == DType::f64) bits = std::bit_cast<uint64_t>(value.real);
  std::memcpy(address, &bits, byte_size(dtype));
}

Value apply(ScalarOp op, std::span<const Value> operands, DType from, DType to) {
  if (op == ScalarOp::select) {
    Value chosen = operands[operands[0].integer != 0 ? 1 : 2];
    if (operands[0].slack > 0) {
      chosen.slack = distance(operands[1], operands[2], to) + std::max(operands[1].slack, operands[2].slack);
    }
    return chosen;
  }
  std::array<Value, 3> in{};
  std::ranges::copy(operands, in.begin());
  Value result = apply_exactly(op, in, from, to);
  const double widest = std::ranges::max(in, {}, &Value::slack).slack;
  if (widest == 0) return result;
  // Over so short an interval every operation is monotonic, or flat, so the corners bound it.
  double spread = std::isinf(widest) ? kInfinity : std::numeric_limits<double>::denorm_min();
  for (unsigned corner = 0; corner < (1U << operands.size()) && !std::isinf(spread); ++corner) {
    std::array<Value, 3> moved = in;
    for (size_t i = 0; i < operands.size(); ++i)
      moved.at(i).real += ((corner >> i) & 1U) != 0 ? in.at(i).slack : -in.at(i).slack;
    spread = std::max(spread, distance(apply_exactly(op, moved, from, to), result, to));
  }
  if (is_float(to) || std::isinf(spread)) result.slack += spread;
  return result;
}

std::vector<Value> scan(ScalarOp op, std::span<const Value> elements, DType dtype) {
  std::vector<Value> results{make_literal(identity_of(op, dtype), dtype)};
  if (!is_float(dtype) || op == ScalarOp::min || op == ScalarOp::max) {
    for (const Value& element : elements)
      results.push_back(apply(op, std::array{results.back(), element}, dtype, dtype));
    return results;
  }
  const double epsilon = unit_in_last_place(1, dtype);
  // A sum that is accumulated in a tree or in blocks, as eager's is, stays well inside this many roundings.
  constexpr double kSumRoundings = 8;
  long double total = results[0].real;
  double slack = 0;
  for (const Value& element : elements) {
    if (op == ScalarOp::add) {
      total += element.real;
      slack += element.slack + (kSumRoundings * epsilon * std::abs(element.real));
    } else {
      slack = (slack * std::abs(element.real)) + (element.slack * std::abs(static_cast<double>(total)));
      total *= element.real;
      slack += unit_in_last_place(static_cast<double>(total), dtype);
    }
    Value& result = results.emplace_back(make_real(static_cast<double>(total), dtype));
    if (std::isfinite(result.real)) result.slack = slack;
  }
  return results;
}

bool agrees(const Value& actual, const Value& expected, DType dtype) {
  if (distance(actual, expected, dtype) > expected.slack) return false;
  return expected.slack > 0 || expected.real != 0 || std::signbit(actual.real) == std::signbit(expected.real);
}

std::string describe(const Value& value, DType dtype) {
  const std::string text = is_float(dtype) ? to_string(value.real) : to_string(value.integer);
  return value.slack > 0 ? format("{} +- {}", text, value.slack) : text;
}

}  // namespace ferrite::reference
