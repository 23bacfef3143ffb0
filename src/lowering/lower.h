#pragma once
#include "graph/graph.h"
#include "lowering/options.h"

namespace ferrite {

/// Replaces each ATen call that has a lowering by primitives. The other calls stay, on operands with eager's strides.
///
/// Every lowered result is emitted twice: as a pure value, for formulas, and in memory with eager's strides, for extern
/// calls and outputs. Dead code elimination then removes the form that nothing uses. Regions are left as they are.
[[nodiscard]] Graph lower(const Graph& aten, const LoweringOptions& options);

}  // namespace ferrite
