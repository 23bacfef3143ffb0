#pragma once
#include <cstdint>
#include <vector>

#include "graph/graph.h"

namespace ferrite {

/// For each value, the constant length of the rows along which the graph reduces it, or a formula that shares a source
/// of its size with it; zero if there is none. Rows are what is contiguous in `orders`.
std::vector<int64_t> find_reduced_rows(const Graph& graph, const std::vector<Order>& orders);

}  // namespace ferrite
