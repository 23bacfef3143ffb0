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
    } else if (node.op == Op::random || node.op == Op::constant) {
      stage_->integers.insert(stage_->integers.end(), node.operands.begin(), node.operands.end());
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

/// Rows run over the dimensions that are not `along` in `row_order`, and columns over the others in `order`.
Group group_with_columns(const Type& domain, const std::vector<int>& along, const Order& order, const Order& row_order,
                         int node) {
  Shape kept = domain.sizes;
  Shape walked(kept.size(), 1);
  for (int d : along) std::swap(kept[d], walked[d]);
  const Expr rows = product(kept);
  const Expr columns = product(walked);
  Index index = unravel(Expr::index(0, rows), kept, row_order);
  const Index in_row = unravel(Expr::index(1, columns), walked, order);
  for (int d = 0; d < domain.rank(); ++d) index[d] = index[d] + in_row[d];
  const Expr position = dot(index, dense_strides(domain.sizes, order));
  return {domain.device, rows, columns, position, {{.node = node, .index = std::move(index)}}};
}

/// The dimensions of the source along which two elements may go to one place.
std::vector<int> meeting_dimensions(const Indexing& indexing) {
  const Index all = identity_index(indexing.domain);
  std::vector<int> dimensions = sequence(0, length(all));
  std::erase_if(dimensions, [&](int d) { return indexing.domain[d] == 1 || contains(indexing.coordinates, all[d]); });
  return dimensions;
}

Group group_of_write(const Graph& graph, int node, const std::vector<Order>& orders) {
  const Node& write = graph.nodes[node];
  const Type& source = graph.types[write.operands[1]];
  const bool is_whole = source.sizes == graph.types[write.operands[0]].sizes;
  const Order& order = orders[write.operands[is_whole ? 0 : 1]];
  const std::vector<int> in_turn =
      write.arguments.empty() ? std::vector<int>() : meeting_dimensions(indexing_of(graph, write));
  Group group = in_turn.empty() ? pointwise_group(source, order, node)
                                : group_with_columns(source, in_turn, sequence(0, source.rank()), order, node);
  Stage& stage = group.stages[0];
  stage.store = access_to(graph, write.operands[0], LoadFinder(graph, stage).follow(write, stage.index));
  // What it stores is then not what a later load finds.
  if (write.function != ScalarOp::cast) stage.store.offset.reset();
  return group;
}

/// A fold loops like a reduction of its operand's rows, and so can join one.
Group group_of_fold(const Graph& graph, int node, const Node& fold) {
  Group group = group_with_columns(graph.types[fold.operands[0]], {1}, {0, 1}, {0, 1}, node);
  group.parts = static_cast<int>(graph.types[fold.result()].sizes[0].constant());
  Stage& stage = group.stages[0];
  LoadFinder(graph, stage).visit(fold.operands[0], stage.index);
  // No offset, since no element is complete before the loop ends.
  stage.store = {.buffer = graph.nodes[node].result()};
  return group;
}

Group group_of_product(const Graph& graph, int node, const Node& contract) {
  const Type& result = graph.types[graph.nodes[node].result()];
  Group group = pointwise_group(result, order_by_strides(result.memory_strides()), node);
  const Expr depth = graph.types[contract.operands[0]].sizes.back();
  group.columns = depth;
  group.is_product = true;
  Stage& stage = group.stages[0];
  stage.store = access_to(graph, graph.nodes[node].result(), stage.index);
  stage.index.push_back(Expr::index(1, depth));
  const auto [left, right] = factor_coordinates(stage.index);
  LoadFinder(graph, stage).visit(contract.operands[0], left);
  LoadFinder(graph, stage).visit(contract.operands[1], right);
  return group;
}

}  // namespace

Group group_of_stage(const Graph& graph, int node, const std::vector<Order>& orders) {
  const Node& root = graph.nodes[node];
  if (root.op == Op::write) return group_of_write(graph, node, orders);
  const Type& result = graph.types[root.result()];
  const Node& stored = *graph.producer(root.operands[0]);
  if (stored.op == Op::fold) return group_of_fold(graph, node, stored);
  if (stored.op == Op::contract) return group_of_product(graph, node, stored);
  const Value computed = (stored.combines() ? stored : root).operands[0];
  Group group = stored.combines()
                    ? group_with_columns(graph.types[computed], reduced_dimensions(stored), orders[computed],
                                         order_by_strides(result.memory_strides()), node)
                    : pointwise_group(result, orders[root.result()], node);
  Stage& stage = group.stages[0];
  LoadFinder(graph, stage).visit(computed, stage.index);
  stage.store = access_to(graph, root.result(),
                          substitute(broadcast_coordinates(result.sizes, graph.types[computed].sizes), stage.index));
  return group;
}

}  // namespace ferrite
