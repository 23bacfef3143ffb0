#pragma once
#include "symbolic/expr.h"

namespace ferrite {

/// Whether `expr >= 0` for all values of its symbols. False means "not proved".
bool provably_nonnegative(const Expr& expr);

inline bool provably_le(const Expr& a, const Expr& b) {
  return a.is_constant() && b.is_constant() ? a.constant() <= b.constant() : provably_nonnegative(b - a);
}

}  // namespace ferrite
