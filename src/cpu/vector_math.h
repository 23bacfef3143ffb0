#pragma once
#include "cpu/builder.h"

namespace ferrite::cpu {

/// Emits one of `kHelperOps`. A lane's result depends on nothing but that lane's operands.
///
/// The common f32 functions are inlined, with these bounds on their error in units in the last place:
///
///     exp 1.0    log 0.9    tanh 2.6    erf 1.9    sin, cos 1.6
///
/// NaN, infinities, signed zeros and denormals give what the C library gives. The rest call SLEEF, whose bound is 1.
Value transcendental(ScalarOp op, std::span<const Value> operands);

}  // namespace ferrite::cpu
