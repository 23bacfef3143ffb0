#pragma once
#include "graph/graph.h"

namespace ferrite {

/// Drops the other nodes, which none that is kept may use. Unlike a Rewriter, it moves nodes and allocates little.
[[nodiscard]] Graph keep_nodes(Graph graph, const std::vector<bool>& is_kept);

/// Drops the nodes that neither an output nor a node with an effect needs.
[[nodiscard]] Graph eliminate_dead_code(Graph graph);

}  // namespace ferrite
