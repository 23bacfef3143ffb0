#pragma once
#include <vector>

#include "graph/graph.h"

namespace ferrite {

/// Whether a node is so cheap that it is always done again by each user, which thereby uses the node's operand.
bool is_transparent(const Graph& graph, const Node& node);

/// For each pure value, about how many times each element would be computed if the value were not stored: once for
/// each separate use, more under a broadcast, less under a slice.
std::vector<double> find_demands(const Graph& graph);

}  // namespace ferrite
