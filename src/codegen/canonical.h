#pragma once
#include <optional>
#include "codegen/kernel_call.h"

namespace ferrite {

/// Brings a kernel over flat rows and columns into the form that backends get.
///
/// - An axis is split where that removes a division from the offsets, so the axes left are the fewest in which the
///   offsets are linear: `b0[i0], b1[i0 % 768]` becomes `b0[768*i0 + i1], b1[i1]`.
/// - A buffer's constant offset moves into its address, on a GPU as far as that keeps the alignment.
/// - Symbols are numbered in order of appearance.
void canonicalize(KernelCall& call, Device device);

/// The same call of a kernel along one line of a static length, with that length as an argument.
std::optional<KernelCall> for_any_length(KernelCall call);

}  // namespace ferrite
