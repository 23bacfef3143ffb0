#pragma once
#include "graph/graph.h"
#include "passes/costs.h"

namespace ferrite {

/// Decides which pure values get a buffer, and makes their users load it. Each `materialize` and `write` is then one
/// stage: a loop that computes its operand's formula afresh from loads.
///
/// A value gets a buffer if it is a reduction or a scan; if it is used repeatedly and is dearer to compute than to
/// load; if its formula is very large; or if memory that it reads is overwritten before its last use. Fusion removes
/// the buffer again where all users land in one kernel.
[[nodiscard]] Graph realize(const Graph& graph, const CostsByDevice& costs);

}  // namespace ferrite
