#pragma once
#include "codegen/kernel_call.h"

namespace ferrite {

/// Brings a kernel over flat rows and columns into the form that backends get.
///
/// - An axis is split where that removes a division from the offsets, so the axes left are the fewest in which the
///   offsets are linear: `b0[i0], b1[i0 % 768]` becomes `b0[768*i0 + i1], b1[i1]`.
/// - A buffer's constant offset moves into its address, as far as that keeps the address's alignment.
/// - Symbols are numbered in order of appearance.
void canonicalize(KernelCall& call);

}  // namespace ferrite
