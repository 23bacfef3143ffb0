#pragma once
#include <vector>

#include "passes/schedule.h"

namespace ferrite {

/// The group that holds only the `materialize` or `write` at position `node`, looping in memory order.
Group group_of_stage(const Graph& graph, int node, const std::vector<Order>& orders);

}  // namespace ferrite
