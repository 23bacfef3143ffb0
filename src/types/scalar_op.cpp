#include "types/scalar_op.h"

#include <algorithm>
#include <array>
#include <limits>

#include "support/error.h"

namespace ferrite {
namespace {

enum class Domain : uint8_t { any, floats, numbers, integers, bits, ordered };

struct Facts {
  const char* name;
  size_t arity;
  Domain domain;
  int cost;
};

using enum Domain;
constexpr auto kFacts = std::to_array<Facts>({
    {"cast", 1, any, 1},
    {"bitcast", 1, any, 0},
    {"neg", 1, numbers, 1},
    {"abs", 1, numbers, 1},
    {"not", 1, bits, 1},
    {"floor", 1, floats, 1},
    {"ceil", 1, floats, 1},
    {"trunc", 1, floats, 1},
    {"round", 1, floats, 1},
    {"sqrt", 1, floats, 6},
    {"rsqrt", 1, floats, 6},
    {"recip", 1, floats, 4},
    {"exp", 1, floats, 10},
    {"log", 1, floats, 14},
    {"tanh", 1, floats, 16},
    {"erf", 1, floats, 18},
    {"sin", 1, floats, 24},
    {"cos", 1, floats, 24},
    {"expm1", 1, floats, 24},
    {"log1p", 1, floats, 24},
    {"exp2", 1, floats, 16},
    {"log2", 1, floats, 24},
    {"log10", 1, floats, 24},
    {"tan", 1, floats, 40},
    {"asin", 1, floats, 32},
    {"acos", 1, floats, 32},
    {"atan", 1, floats, 32},
    {"erfc", 1, floats, 60},
    {"lgamma", 1, floats, 100},
    {"atan2", 2, floats, 40},
    {"hypot", 2, floats, 32},
    {"pow", 2, floats, 40},
    {"fmod", 2, floats, 40},
    {"add", 2, numbers, 1},
    {"sub", 2, numbers, 1},
    {"mul", 2, numbers, 1},
    {"div", 2, numbers, 6},
    {"min", 2, ordered, 1},
    {"max", 2, ordered, 1},
    {"and", 2, bits, 1},
    {"or", 2, bits, 1},
    {"xor", 2, bits, 1},
    {"shift_left", 2, integers, 1},
    {"shift_right", 2, integers, 1},
    {"eq", 2, ordered, 1},
    {"ne", 2, ordered, 1},
    {"lt", 2, ordered, 1},
    {"le", 2, ordered, 1},
    {"fma", 3, floats, 1},
    {"select", 3, any, 1},
});
static_assert(kFacts.size() == static_cast<size_t>(kLastScalarOp) + 1);

const Facts& facts(ScalarOp op) { return kFacts.at(static_cast<size_t>(op)); }

bool admits(Domain domain, DType dtype) {
  if (!is_primitive(dtype)) return false;
  if (domain == any) return true;
  if (is_half(dtype)) return false;
  if (domain == floats) return is_float(dtype);
  if (domain == integers) return is_integer(dtype);
  if (domain == bits) return !is_float(dtype);
  return domain == ordered || dtype != DType::boolean;
}

}  // namespace

std::string to_string(ScalarOp op) { return facts(op).name; }

int cost(ScalarOp op) { return facts(op).cost; }

int arity(ScalarOp op) { return static_cast<int>(facts(op).arity); }

DType result_type(ScalarOp op, std::span<const DType> operands) {
  return op >= ScalarOp::eq && op <= ScalarOp::le ? DType::boolean : operands.back();
}

void check_types(ScalarOp op, std::span<const DType> operands, DType result) {
  check(operands.size() == facts(op).arity, "{} takes {} operands, not {}", op, facts(op).arity, operands.size());
  const bool selects = op == ScalarOp::select;
  const DType dtype = operands.back();
  const bool alike = std::ranges::all_of(operands.subspan(selects ? 1 : 0), [&](DType each) { return each == dtype; });
  if (!alike || !admits(facts(op).domain, dtype) || (selects && operands.front() != DType::boolean)) {
    fail("{} is not defined on ({})", op, join(operands));
  }
  bool gives_result = op == ScalarOp::cast ? admits(any, result) : result == result_type(op, operands);
  if (op == ScalarOp::bitcast) gives_result = can_bitcast(dtype, result);
  check(gives_result, "{} of {} does not give {}", op, dtype, result);
}

void check_reduction(ScalarOp op, DType dtype) {
  const bool associative = op == ScalarOp::add || op == ScalarOp::mul || op == ScalarOp::min || op == ScalarOp::max;
  check(associative && admits(facts(op).domain, dtype), "{} values cannot be reduced by {}", dtype, op);
}

Literal identity_of(ScalarOp op, DType dtype) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (op == ScalarOp::min) return is_float(dtype) ? Literal(kInfinity) : Literal(highest_integer(dtype));
  if (op == ScalarOp::max) return is_float(dtype) ? Literal(-kInfinity) : Literal(lowest_integer(dtype));
  const int64_t value = op == ScalarOp::mul ? 1 : 0;
  return is_float(dtype) ? Literal(static_cast<double>(value)) : Literal(value);
}

}  // namespace ferrite
