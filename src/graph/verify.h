#pragma once
#include "graph/graph.h"

namespace ferrite {

/// Throws, naming the node and its origin, unless `graph` keeps the rules of graph.h.
void verify(const Graph& graph);

}  // namespace ferrite
