#pragma once
#include "lowering/environment.h"

namespace ferrite {

/// Lowers a call that has regions. These stay graphs of ATen calls, and all take the same operands: the call's, less a
/// `cond`'s first. A `scan` gives, as its first two arguments, how many of them it carries and how many it slices.
void lower_control_flow(Environment& environment, const Node& call);

}  // namespace ferrite
