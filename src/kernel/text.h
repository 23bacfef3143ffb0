#pragma once
#include <string>
#include <string_view>

#include "kernel/kernel.h"

namespace ferrite {

/// The canonical text: two kernels are equal if their texts are.
///
///     kernel buffers [f32, out f32] sizes 1 arguments [f32] outer [s0] inner [768] {
///       %0: f32 = load b0[768*i0 + i1]
///       %1: f32 = reduce add %0
///       %2: f32 = argument a0
///       %3: f32 = mul %1, %2
///       store b1[i0], %3
///     }
///
/// The other statements read `constant 1.0`, `index [i0 + 1]`, `in_range [i0 - 2, 5 - i0]`, `load b0[i0] if %4`,
/// `scan add %0`, `random %0, %1 [i0]`, `bind %5 as i2 < 30522` and `store add b1[i2], %3`.
std::string to_string(const Kernel& kernel);

/// The same text, with the user's source lines as comments.
std::string annotated(const Kernel& kernel);

/// Reads either form, and verifies it.
Kernel parse_kernel(std::string_view text);

}  // namespace ferrite
