#pragma once
#include <cstdint>
#include <optional>

#include "symbolic/expr.h"

namespace ferrite {

/// Division that rounds down, as in Python. Dividing by zero gives zero: sizes divide each other, and where one is
/// zero the tensor is empty and the quotient unused.
constexpr int64_t floor_div(int64_t a, int64_t b) {
  if (b == 0) return 0;
  if (b == -1) return static_cast<int64_t>(0 - static_cast<uint64_t>(a));
  return (a / b) - static_cast<int64_t>(a % b != 0 && (a < 0) != (b < 0));
}

/// `floor_div`, simplified on the assumption that `b` is not zero.
Expr operator/(const Expr& a, const Expr& b);
inline Expr operator%(const Expr& a, const Expr& b) { return a - b * (a / b); }
inline Expr ceil_div(const Expr& a, const Expr& b) { return (a + b - 1) / b; }

/// `a / b`, where that is known to leave no remainder.
std::optional<Expr> exact_quotient(const Expr& a, const Expr& b);

}  // namespace ferrite
