#pragma once
#include <vector>

#include "graph/graph.h"
#include "passes/costs.h"

namespace ferrite {

/// Replaces matrix products and convolutions by formulas around a `contract`, on processors that generate those.
/// A factor that follows from the inputs at the positions `frozen` is packed by a kernel of its own, to be run once.
Graph generate_products(const Graph& graph, const CostsByDevice& costs, const std::vector<int>& frozen);

/// Whether `generate_products` may change anything.
bool has_products_to_generate(const Graph& graph, const CostsByDevice& costs);

}  // namespace ferrite
