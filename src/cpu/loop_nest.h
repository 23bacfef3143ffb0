#pragma once
#include "cpu/builder.h"
#include "cpu/plan.h"
#include "kernel/kernel.h"

namespace ferrite::cpu {

/// Emits the body of the function that runs a range of the kernel's tasks.
void emit_loop_nest(Builder& builder, const Kernel& kernel, const Plan& plan);

}  // namespace ferrite::cpu
