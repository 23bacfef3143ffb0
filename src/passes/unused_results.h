#pragma once
#include <vector>

#include "graph/graph.h"

namespace ferrite {

/// Numbers of the results of a joint graph's turn, in order. A set is *absent* if the caller has used none of them.
using Sources = std::vector<int>;

struct Shielded {
  Graph graph;
  std::vector<Sources> flags;    // for each new result of the turn: a CPU scalar that is true if the set is absent
  std::vector<Sources> outputs;  // what each of the graph's outputs depends on
};

/// Eager never runs the backward pass of an unused result. A joint graph of ATen calls runs it on zeros, and 0 * inf is
/// NaN. So each term of a sum of gradients that has fewer sources than the sum is replaced by zeros if these are
/// absent.
[[nodiscard]] Shielded shield_from_unused_results(const Graph& joint);

}  // namespace ferrite
