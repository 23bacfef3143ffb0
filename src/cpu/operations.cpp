#include "cpu/operations.h"

#include <utility>

#include "cpu/notation.h"
#include "cpu/vector_math.h"

namespace ferrite::cpu {
namespace {

Value round_to_bf16(Value x) {
  constexpr int64_t kQuietNan = 0x7FC0;
  const Value bits = reinterpret(x, DType::u32);
  const Value rounded = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16;
  return reinterpret(convert(select(is_nan(x), like(bits, kQuietNan), rounded), DType::u16), DType::bf16);
}

Value widen_half(Value x) {
  if (x.dtype == DType::f16) return convert(x, DType::f32);
  return reinterpret(convert(reinterpret(x, DType::u16), DType::u32) << 16, DType::f32);
}

/// Takes the same steps as eager, which matters for double rounding and for floats that wrap around in a byte.
Value cast(Value x, DType to) {
  if (x.dtype == to) return x;
  if (is_half(x.dtype)) return cast(widen_half(x), to);
  if (to == DType::boolean) return differs(x, 0);
  if (to == DType::bf16) return round_to_bf16(convert(x, DType::f32));
  if (to == DType::f16) return convert(convert(x, DType::f32), to);
  if (is_float(x.dtype) && byte_size(to) < 4) return convert(convert(x, DType::i32), to);
  if (is_float(x.dtype) && to == DType::u32) return convert(convert(x, DType::i64), to);
  return convert(x, to);
}

/// The processor's min and max keep a NaN in `a`. One in `b` is brought back by setting all bits.
Value extreme_or_nan(ScalarOp op, Value a, Value b) {
  if (Builder::is_constant(a)) std::swap(a, b);
  const DType bits = a.dtype == DType::f32 ? DType::i32 : DType::i64;
  return reinterpret(reinterpret(apply(op, a, b), bits) | -convert(is_nan(b), bits), a.dtype);
}

}  // namespace

Value compute(ScalarOp op, std::vector<Value> operands, DType result) {
  const Value a = operands.front();
  const Value b = operands.back();
  if (contains(kHelperOps, op)) return transcendental(op, operands);
  switch (op) {
    case ScalarOp::cast:
      return cast(a, result);
    case ScalarOp::bitcast:
      return reinterpret(a, result);
    case ScalarOp::shift_left:
    case ScalarOp::shift_right:
      return apply(op, a, b & ((8 * byte_size(result)) - 1));
    case ScalarOp::recip:
      return like(a, 1.0) / a;
    case ScalarOp::rsqrt:
      return like(a, 1.0) / apply(ScalarOp::sqrt, a);
    case ScalarOp::div:
      return is_float(result) ? a / b : a / max(b, 1);
    case ScalarOp::min:
    case ScalarOp::max:
      if (result == DType::boolean) return op == ScalarOp::min ? a & b : a | b;
      return is_float(result) ? extreme_or_nan(op, a, b) : apply(op, a, b);
    default:
      return a.builder->apply(op, std::move(operands));
  }
}

Value fold_lanes(ScalarOp op, Value value, int lanes) {
  while (value.lanes > lanes) {
    const int half = value.lanes / 2;
    value = compute(op, {slice(value, 0, half), slice(value, half, half)}, value.dtype);
  }
  return value;
}

Value scan_lanes(ScalarOp op, Value value, Value identity) {
  for (int distance = 1; distance < value.lanes; distance *= 2) {
    const Value earlier = shuffle(value, broadcast(identity, value.lanes), value.lanes,
                                  [&](int lane) { return lane < distance ? value.lanes + lane : lane - distance; });
    value = compute(op, {earlier, value}, value.dtype);
  }
  return value;
}

}  // namespace ferrite::cpu
