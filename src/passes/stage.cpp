#include "passes/stage.h"

#include <set>

#include "graph/indexing.h"
#include "graph/tensor.h"
#include "support/ranges.h"

namespace ferrite {
namespace {

/// Stands for an index that is read from a tensor.
constexpr int kDataSymbol = -1;

Access access_to(const Graph& graph, Value memory, const Index& index) {
  const Region region = region_of(graph, memory);
  const Expr offset = region.offset_of(index);
  bool is_known = true;
  for_each_atom(offset, [&](const Atom& atom) { is_known &= atom.id != kDataSymbol; });
  return {region.buffer, is_known ? std::optional(offset) : std::nullopt};
}

class LoadFinder {
 public:
  LoadFinder(const Graph& graph, Stage& stage) : graph_(&graph), stage_(&stage) {}

  void visit(Value value, const Index& index) {
    if (!seen_.emplace(value, index).second) return;
    const Node& node = *graph_->producer(value);
    if (node.op == Op::load) {
      stage_->loads.push_back(access_to(*graph_, node.operands[0], index));
    } else if (node.op == Op::random) {
      stage_->random_state.push_back(node.operands[0]);
    } else if (node.op == Op::map) {
      for (Value operand : node.operands) visit(operand, index);
    } else if (!node.operands.empty()) {
      visit(node.operands[0], follow(node, index));
    }
  }

  /// Visits the further operands of an indexing node, and returns the coordinates in its first.
  Index follow(const Node& node, Index index) {
    for (size_t k = 1; k < node.operands.size(); ++k) visit(node.operands[k], index);
    const Indexing indexing = indexing_of(*graph_, node);
    index.resize(index.size() + indexing.indices.size(), Expr::integer(kDataSymbol));
    return substitute(indexing.coordinates, index);
  }

 private:
  const Graph* graph_;
  Stage* stage_;
  std::set<std::pair<Value, Index>> seen_;
};

Group pointwise_group(const Type& domain, const Order& order, int node) {
  const Expr rows = element_count(domain);
  const Expr row = Expr::index(0, rows);
  return {domain.device, rows, std::nullopt, row, {{.node = node, .index = unravel(row, domain.sizes, order)}}};
}

Group reducing_group(const Type& domain, const Order& order, const Type& result, int node) {
  Shape reduced = domain.sizes;
  for (int d = 0; d < domain.rank(); ++d) {
    if (result.sizes[d] == domain.sizes[d]) reduced[d] = 1;
  }
  const Expr rows = element_count(result);
  const Expr columns = product(reduced);
  Index index = unravel(Expr::index(0, rows), result.sizes, order_by_strides(result.memory_strides()));
  const Index along = unravel(Expr::index(1, columns), reduced, order);
  for (int d = 0; d < domain.rank(); ++d) index[d] = index[d] + along[d];
  const Expr position = dot(index, dense_strides(domain.sizes, order));
  return {domain.device, rows, columns, position, {{.node = node, .index = std::move(index)}}};
}

}  // namespace

Group group_of_stage(const Graph& graph, int node, const std::vector<Order>& orders) {
  const Node& root = graph.nodes[node];
  if (root.op == Op::write) {
    const Type& source = graph.types[root.operands[1]];
    const bool is_whole = source.sizes == graph.types[root.operands[0]].sizes;
    Group group = pointwise_group(source, orders[root.operands[is_whole ? 0 : 1]], node);
    Stage& stage = group.stages[0];
    stage.store = access_to(graph, root.operands[0], LoadFinder(graph, stage).follow(root, stage.index));
    return group;
  }
  const Type& result = graph.types[root.result()];
  const Node* reduce = graph.producer(root.operands[0], Op::reduce);
  const Value computed = (reduce != nullptr ? reduce : &root)->operands[0];
  Group group = reduce != nullptr ? reducing_group(graph.types[computed], orders[computed], result, node)
                                  : pointwise_group(result, orders[root.result()], node);
  Stage& stage = group.stages[0];
  LoadFinder(graph, stage).visit(computed, stage.index);
  stage.store = access_to(graph, root.result(),
                          substitute(broadcast_coordinates(result.sizes, graph.types[computed].sizes), stage.index));
  return group;
}

}  // namespace ferrite
