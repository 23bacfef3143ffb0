#pragma once
#include <vector>

#include "graph/graph.h"

namespace ferrite {

/// For each tensor, the order of dimensions in which its largest source lies in memory. Walking or storing a pure
/// value in this order reads that source contiguously.
std::vector<Order> find_memory_orders(const Graph& graph);

}  // namespace ferrite
