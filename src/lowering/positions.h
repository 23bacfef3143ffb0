#pragma once
#include "lowering/call.h"
#include "symbolic/bounds.h"

namespace ferrite {

/// Counts a negative position from the end. A position of unknown sign is Unsupported.
inline Expr from_front(const Expr& position, const Expr& size) {
  if (provably_nonnegative(position)) return position;
  only_if(provably_nonnegative(-position - 1));
  return position + size;
}

/// Where a slice begins whose start is argument `k`.
inline Expr slice_start(const Call& call, int k, const Expr& size) {
  return call.is_given(k) ? max(from_front(call.expr(k), size), 0) : 0;
}

}  // namespace ferrite
