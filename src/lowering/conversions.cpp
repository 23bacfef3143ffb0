#include <cmath>

#include "lowering/table.h"

namespace ferrite {
namespace {

/// A float8 format. Its magnitudes are the codes up to `largest`; the next is infinity if there is one, else NaN.
struct Float8 {
  int fraction_bits;
  int bias;
  int largest;
  bool has_infinity;

  static Float8 of(DType dtype) {
    return dtype == DType::f8e4m3 ? Float8{3, 7, 0x7E, false} : Float8{2, 15, 0x7B, true};
  }

  /// How many bits f32 has more in its fraction, and how far its exponent's bias is greater.
  [[nodiscard]] int dropped_bits() const { return 23 - fraction_bits; }
  [[nodiscard]] int extra_bias() const { return 127 - bias; }
};

constexpr int kFloat8Nan = 0x7F;
constexpr int kFloat8Sign = 0x80;

Tensor encode(const Tensor& value, const Float8& format) {
  const Tensor x = cast(value, DType::f32);
  const Tensor bits = bitcast(abs(x), DType::i32);
  const int dropped = format.dropped_bits();
  const Tensor is_odd = (bits >> dropped) & 1;
  const Tensor normal = (bits + is_odd + ((1 << (dropped - 1)) - 1 - (format.extra_bias() << 23))) >> dropped;
  // Adding a number whose last place is the least denormal rounds to one.
  const Tensor denormal = bitcast(abs(x) + std::ldexp(1.0, 1 - format.bias + dropped), DType::i32) & 0xFF;
  const Tensor magnitude =
      where(less(abs(x), std::ldexp(1.0, 1 - format.bias)), denormal, minimum(normal, format.largest + 1));
  const Tensor sign = (bitcast(x, DType::i32) >> 24) & kFloat8Sign;
  return cast(where(is_nan(x), kFloat8Nan, magnitude) | sign, DType::u8);
}

Tensor decode(const Tensor& byte, const Float8& format) {
  const Tensor code = cast(byte, DType::i32);
  const Tensor magnitude = code & (kFloat8Sign - 1);
  const Tensor normal = bitcast((magnitude << format.dropped_bits()) + (format.extra_bias() << 23), DType::f32);
  const Tensor denormal = cast(magnitude, DType::f32) * std::ldexp(1.0, 1 - format.bias - format.fraction_bits);
  Tensor x = where(less(magnitude, 1 << format.fraction_bits), denormal, normal);
  x = where(less(format.largest, magnitude), kNan, x);
  if (format.has_infinity) x = where(equal(magnitude, format.largest + 1), kInfinity, x);
  return copy_sign(x, bitcast(code << 24, DType::f32));
}

/// PyTorch's view of `memory` as `type`, whose dtype it knows by the number `dtype`.
Tensor retyped(const Tensor& memory, const Type& type, const Argument& dtype) {
  Node node{.op = Op::call,
            .operands = {memory.value()},
            .name = "aten::view.dtype",
            .arguments = {{OperandRef{0}}, dtype},
            .may_alias = true};
  return {memory.builder(), memory.builder().append(std::move(node), type)};
}

/// The bytes of float8 argument 0. They are a pure value already if a conversion gave them.
Tensor float8_bytes(const Call& call) {
  if (const std::optional<Tensor> known = call.environment().known_pure(call.aten_value(call.argument(0))))
    return *known;
  Type bytes = call.type(0);
  bytes.dtype = DType::u8;
  constexpr int kTorchByte = 0;
  return load(retyped(call.memory(0), bytes, {Expr(kTorchByte)}));
}

void convert(const Call& call) {
  const DType from = call.type(0).dtype;
  const Type& type = call.result();
  only_if(has_distinct_elements(type) && (is_primitive(from) || is_primitive(type.dtype)));
  const Tensor x = is_primitive(from) ? call.tensor(0) : decode(float8_bytes(call), Float8::of(from));
  if (is_primitive(type.dtype)) {
    define_formula(call, 0, x);
    return;
  }
  Float8 format = Float8::of(type.dtype);
  if (!format.has_infinity && call.options().float8_saturates) --format.largest;
  const Tensor bytes = encode(x, format);
  call.environment().define(call.node().result(),
                            retyped(materialize(bytes, type.memory_strides()), type, call.argument(1)), bytes);
}

void view_as_dtype(const Call& call) {
  only_if(can_bitcast(call.type(0).dtype, call.result().dtype));
  call.environment().define_view(call.node().result(), call.aten_value(call.argument(0)),
                                 retyped(call.memory(0), call.result(), call.argument(1)),
                                 bitcast(call.tensor(0), call.result().dtype));
}

}  // namespace

void add_conversions(Table& table) {
  table.formula("clone lift_fresh_copy _conj_physical prims::clone prims::copy_strided",
                [](const Call& call) { return call.tensor(0); });
  table.formula("copy", [](const Call& call) { return broadcast(call.tensor(1), call.result().sizes); });
  table.add("_to_copy prims::convert_element_type", {.lower = convert, .takes_float8 = true});
  table.add("view.dtype prims::view_of_dtype", {view_as_dtype, Table::Kind::view});
}

}  // namespace ferrite
