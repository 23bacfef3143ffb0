#pragma once
#include <string>
#include <vector>

#include "graph/graph.h"

namespace ferrite {

/// One call for each tensor of a `_foreach_` call, or none for any other node. Their launches are batched later.
std::vector<Node> expand_foreach(const Node& node);

/// The full names of the operators that are expanded.
std::vector<std::string> foreach_operators();

}  // namespace ferrite
