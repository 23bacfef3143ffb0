#pragma once
#include <concepts>
#include <functional>
#include <type_traits>
#include <vector>

#include "cpu/builder.h"
#include "support/ranges.h"

/// Lets the emitter read like the code that it emits. A number takes the type of the value that it meets.
namespace ferrite::cpu {

template <class T>
concept Operand = std::same_as<T, Value> || std::is_arithmetic_v<T>;

inline Value like(Value /*model*/, Value value) { return value; }
inline Value like(Value model, std::floating_point auto number) { return model.builder->constant(number, model.dtype); }
inline Value like(Value model, std::integral auto number) {
  return model.builder->constant(static_cast<int64_t>(number), model.dtype);
}

inline Value apply(ScalarOp op, Value a, Operand auto... rest) { return a.builder->apply(op, {a, like(a, rest)...}); }

inline Value operator-(Value a) { return apply(ScalarOp::neg, a); }
inline Value operator~(Value a) { return apply(ScalarOp::bit_not, a); }
inline Value abs(Value a) { return apply(ScalarOp::abs, a); }
Value operator+(Value a, Operand auto b) { return apply(ScalarOp::add, a, b); }
Value operator-(Value a, Operand auto b) { return apply(ScalarOp::sub, a, b); }
Value operator*(Value a, Operand auto b) { return apply(ScalarOp::mul, a, b); }
Value operator/(Value a, Operand auto b) { return apply(ScalarOp::div, a, b); }
Value operator&(Value a, Operand auto b) { return apply(ScalarOp::bit_and, a, b); }
Value operator|(Value a, Operand auto b) { return apply(ScalarOp::bit_or, a, b); }
Value operator^(Value a, Operand auto b) { return apply(ScalarOp::bit_xor, a, b); }
Value operator<(Value a, Operand auto b) { return apply(ScalarOp::lt, a, b); }
Value operator<=(Value a, Operand auto b) { return apply(ScalarOp::le, a, b); }
Value operator>(Value a, Operand auto b) { return like(a, b) < a; }
Value operator>=(Value a, Operand auto b) { return like(a, b) <= a; }
Value equal(Value a, Operand auto b) { return apply(ScalarOp::eq, a, b); }
Value differs(Value a, Operand auto b) { return apply(ScalarOp::ne, a, b); }
Value min(Value a, Operand auto b) { return apply(ScalarOp::min, a, b); }
Value max(Value a, Operand auto b) { return apply(ScalarOp::max, a, b); }
Value fma(Value a, Operand auto b, Operand auto c) { return apply(ScalarOp::fma, a, b, c); }
Value select(Value condition, Value if_true, Operand auto if_false) {
  return apply(ScalarOp::select, condition, if_true, like(if_true, if_false));
}
inline Value operator<<(Value a, int bits) { return a.builder->shift_left(a, bits); }
inline Value operator>>(Value a, int bits) { return a.builder->shift_right(a, bits); }

inline Value is_nan(Value a) { return differs(a, a); }
inline Value convert(Value a, DType to) { return a.builder->convert(a, to); }
inline Value reinterpret(Value a, DType to) { return a.builder->reinterpret(a, to); }
inline Value unsigned_quotient(Value a, Value b) {
  return reinterpret(reinterpret(a, DType::u64) / reinterpret(b, DType::u64), DType::i64);
}
inline Value broadcast(Value a, int lanes) { return a.builder->broadcast(a, lanes); }

/// Lane k of the result is lane `pick(k)` of `a` followed by `b`.
Value shuffle(Value a, Value b, int lanes, std::invocable<int> auto pick) {
  return a.builder->shuffle(a, b, mapped(sequence(0, lanes), pick));
}
inline Value slice(Value a, int first, int lanes) {
  return shuffle(a, a, lanes, [&](int lane) { return first + lane; });
}
inline Value reversed(Value a) {
  return shuffle(a, a, a.lanes, [&](int lane) { return a.lanes - 1 - lane; });
}
inline Value concatenate(Value a, Value b) { return shuffle(a, b, 2 * a.lanes, std::identity()); }
inline Value interleave(Value a, Value b) {
  return shuffle(a, b, 2 * a.lanes, [&](int lane) { return (lane / 2) + (lane % 2 * a.lanes); });
}
/// `a`, then as many copies of the uniform `filler` as make `lanes`.
inline Value pad(Value a, int lanes, Value filler) {
  return shuffle(a, broadcast(filler, a.lanes), lanes, [&](int lane) { return std::min(lane, a.lanes); });
}

/// `for (i = begin; i < end; i += step) body(i)`, where `begin < end` is known.
inline void loop_at_least_once(Value begin, Value end, int64_t step, const std::function<void(Value)>& body) {
  if (const std::optional<int64_t> count = Builder::as_integer(end - begin); count && *count <= step) {
    body(begin);
    return;
  }
  const Variable counter = begin.builder->variable(begin);
  begin.builder->repeat([&] {
    const Value i = counter.get();
    body(i);
    const Value next = i + step;
    counter.set(next);
    return next < end;
  });
}

inline void loop(Value begin, Value end, int64_t step, const std::function<void(Value)>& body) {
  begin.builder->when(begin < end, [&] { loop_at_least_once(begin, end, step, body); });
}

}  // namespace ferrite::cpu
