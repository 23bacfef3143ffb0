#include "types/dtype.h"

#include <array>
#include <bit>
#include <cmath>

#include "support/named_enum.h"

namespace ferrite {
namespace {

struct Facts {
  const char* name;
  int bytes;
  int digits;  // binary digits of an integer's magnitude or a float's significand
};

constexpr auto kFacts = std::to_array<Facts>({
    {"bool", 1, 1},
    {"u8", 1, 8},
    {"u16", 2, 16},
    {"u32", 4, 32},
    {"u64", 8, 64},
    {"i8", 1, 7},
    {"i16", 2, 15},
    {"i32", 4, 31},
    {"i64", 8, 63},
    {"f16", 2, 11},
    {"bf16", 2, 8},
    {"f32", 4, 24},
    {"f64", 8, 53},
    {"f8e4m3", 1, 4},
    {"f8e5m2", 1, 3},
    {"other", 0, 0},
});

const Facts& facts(DType dtype) { return kFacts.at(static_cast<size_t>(dtype)); }

DType of_same_size(DType smallest, DType dtype) {
  return static_cast<DType>(static_cast<int>(smallest) + std::countr_zero(static_cast<unsigned>(facts(dtype).bytes)));
}

}  // namespace

std::string to_string(DType dtype) { return facts(dtype).name; }

DType dtype_named(std::string_view name) {
  Scanner in(name);
  return parse_enum(in, DType::other, "an element type");
}

int byte_size(DType dtype) { return facts(dtype).bytes; }

DType unsigned_type(DType dtype) { return of_same_size(DType::u8, dtype); }

DType signed_type(DType dtype) { return of_same_size(DType::i8, dtype); }

bool can_bitcast(DType from, DType to) {
  const auto has_free_bits = [](DType dtype) { return is_primitive(dtype) && dtype != DType::boolean; };
  return has_free_bits(from) && has_free_bits(to) && byte_size(from) == byte_size(to);
}

bool holds_exactly(DType to, DType from) {
  if (to == from) return true;
  if (is_float(from)) return is_float(to) && byte_size(to) > byte_size(from);
  return facts(to).digits >= facts(from).digits && (is_unsigned(from) || !is_unsigned(to));
}

int64_t highest_integer(DType dtype) { return static_cast<int64_t>(~uint64_t{0} >> (64 - facts(dtype).digits)); }

int64_t lowest_integer(DType dtype) { return is_unsigned(dtype) ? 0 : -highest_integer(dtype) - 1; }

double largest_float(DType dtype) {
  const int exponent_bits = (8 * byte_size(dtype)) - facts(dtype).digits;
  return std::ldexp(2 - std::ldexp(1.0, 1 - facts(dtype).digits), (1 << (exponent_bits - 1)) - 1);
}

}  // namespace ferrite
