#pragma once
#include "cpu/builder.h"
#include "cpu/plan.h"
#include "cpu/point.h"

namespace ferrite::cpu {

/// Emits all that happens at one outer point, or at one step of outer points: each sweep over the inner axes, and what
/// comes between them.
void emit_sweeps(Builder& builder, const Kernel& kernel, const Plan& plan, Point& point);

}  // namespace ferrite::cpu
