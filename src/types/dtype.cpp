#include "types/dtype.h"

#include <array>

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
    {"other", 0, 0},
});

const Facts& facts(DType dtype) { return kFacts.at(static_cast<size_t>(dtype)); }

}  // namespace

std::string to_string(DType dtype) { return facts(dtype).name; }

int byte_size(DType dtype) { return facts(dtype).bytes; }

bool holds_exactly(DType to, DType from) {
  if (to == from) return true;
  if (is_float(from)) return is_float(to) && byte_size(to) > byte_size(from);
  return facts(to).digits >= facts(from).digits && (is_unsigned(from) || !is_unsigned(to));
}

int64_t highest_integer(DType dtype) { return static_cast<int64_t>(~uint64_t{0} >> (64 - facts(dtype).digits)); }

int64_t lowest_integer(DType dtype) { return is_unsigned(dtype) ? 0 : -highest_integer(dtype) - 1; }

}  // namespace ferrite
