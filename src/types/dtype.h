#pragma once
#include <cstdint>
#include <string>
#include <string_view>

namespace ferrite {

/// `other` is any element type that only extern calls understand, such as complex numbers.
enum class DType : uint8_t {
  boolean,
  u8,
  u16,
  u32,
  u64,
  i8,
  i16,
  i32,
  i64,
  f16,
  bf16,
  f32,
  f64,
  f8e4m3,
  f8e5m2,
  other
};

std::string to_string(DType dtype);
DType dtype_named(std::string_view name);
int byte_size(DType dtype);

/// Whether primitives take the type. They see float8 only as its bytes.
constexpr bool is_primitive(DType dtype) { return dtype <= DType::f64; }
constexpr bool is_float(DType dtype) { return dtype >= DType::f16 && dtype <= DType::f64; }
constexpr bool is_half(DType dtype) { return dtype == DType::f16 || dtype == DType::bf16; }
constexpr bool is_unsigned(DType dtype) { return dtype <= DType::u64; }
constexpr bool is_integer(DType dtype) { return dtype >= DType::u8 && dtype <= DType::i64; }

/// The type in which arithmetic on `dtype` is done: half precision is only stored, selected and cast.
constexpr DType compute_type(DType dtype) { return is_half(dtype) ? DType::f32 : dtype; }

/// The integer type of the same size.
DType unsigned_type(DType dtype);
DType signed_type(DType dtype);
bool can_bitcast(DType from, DType to);

/// Whether every value of `from` is a value of `to`.
bool holds_exactly(DType to, DType from);

/// The least and greatest values of an integer or boolean type, as their two's complement bits.
int64_t lowest_integer(DType dtype);
int64_t highest_integer(DType dtype);
/// The greatest finite value of a primitive float type.
double largest_float(DType dtype);

}  // namespace ferrite
