#pragma once
#include <vector>

#include "graph/graph.h"

namespace ferrite {

/// By value: whether it is the same in each call that has the same inputs at the positions `frozen`.
/// Only CPU tensors of static sizes that the graph does not write count.
std::vector<bool> find_frozen(const Graph& graph, const std::vector<int>& frozen);

/// Moves the buffers that follow from those inputs into a region, whose results the host keeps for as long as it gets
/// the same tensors for them.
Graph fold_frozen(const Graph& graph, const std::vector<int>& frozen);

}  // namespace ferrite
