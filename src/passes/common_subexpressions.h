#pragma once
#include "graph/graph.h"

namespace ferrite {

/// Replaces a pure node, view or buffer by an earlier equal one.
///
/// Memory that is ever written is not shared, nor are loads from it, and two buffers that are both returned stay two.
/// Calls are left alone: a schema does not say that an operator gives equal results twice.
[[nodiscard]] Graph eliminate_common_subexpressions(Graph graph);

}  // namespace ferrite
