#include "passes/demand.h"

#include <algorithm>
#include <map>
#include <utility>

#include "graph/indexing.h"
#include "support/ranges.h"
#include "symbolic/translate.h"

namespace ferrite {

namespace {

/// How many elements `node` takes from an operand that has `available`, to give `asked` elements itself.
double asked_of_operand(const Node& node, double asked, double available) {
  if (!node.is_pure() || node.combines()) return available;
  return node.op == Op::overlay ? std::min(asked, available) : asked;
}

}  // namespace

bool is_transparent(const Graph& graph, const Node& node) {
  if (node.op == Op::map && node.function == ScalarOp::cast) {
    return byte_size(graph.types[node.result()].dtype) > byte_size(graph.types[node.operands[0]].dtype);
  }
  return node.op == Op::reindex || node.op == Op::constant || node.op == Op::iota || node.op == Op::load;
}

std::vector<double> find_demands(const Graph& graph) {
  const auto elements = [&](Value value) {
    return std::max(1.0, static_cast<double>(estimate(element_count(graph.types[value]))));
  };
  // Uses that reach one node through maps alone see the same element at once, and count once. That node is their owner.
  std::vector<std::map<int, double>> asked_by_owner(graph.types.size());
  std::vector<double> demands(graph.types.size());
  for (int at = length(graph.nodes) - 1; at >= 0; --at) {
    const Node& node = graph.nodes[at];
    int owner = at;
    double asked = 0;
    if (node.is_pure()) {
      const std::map<int, double> askers = std::exchange(asked_by_owner[node.result()], {});
      for (const auto& [asker, count] : askers) asked += count;
      const double own = elements(node.result());
      demands[node.result()] = asked / own;
      if (node.op == Op::map && askers.size() == 1) owner = askers.begin()->first;
      if (!is_transparent(graph, node)) asked = std::min(asked, own);
    }
    for (Value operand : node.operands) {
      if (graph.types[operand].in_memory() || !graph.types[operand].is_tensor()) continue;

      double& most = asked_by_owner[operand][owner];
      most = std::max(most, asked_of_operand(node, asked, elements(operand)));
    }
  }
  return demands;
}

}  // namespace ferrite
