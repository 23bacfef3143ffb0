#pragma once
#include "graph/graph.h"

namespace ferrite {

/// Drops the nodes that neither an output nor a node with an effect needs.
[[nodiscard]] Graph eliminate_dead_code(const Graph& graph);

}  // namespace ferrite
