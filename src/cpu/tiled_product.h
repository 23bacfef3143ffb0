#pragma once
#include "cpu/builder.h"
#include "cpu/tiling.h"

namespace ferrite::cpu {

/// Emits the loops around the microkernel.
void emit_tiled_product(Builder& builder, const Kernel& kernel, const Tiling& tiling);

}  // namespace ferrite::cpu
