#include "passes/realize.h"

#include <algorithm>
#include <map>

#include "graph/aliases.h"
#include "graph/indexing.h"
#include "passes/demand.h"
#include "passes/memory_order.h"
#include "passes/rewrite.h"
#include "support/ranges.h"
#include "symbolic/bounds.h"
#include "symbolic/translate.h"

namespace ferrite {
namespace {

constexpr int kRandomCost = 40;
/// The instructions that a repeatedly used value may take: about what storing and loading it costs.
constexpr int kRecomputeBudget = 30;
/// From this demand on, a value counts as broadcast, and its own traffic as nothing.
constexpr double kBroadcastDemand = 16;
/// Estimates that differ by less than this factor count as equal.
constexpr double kSlack = 1.25;
/// These bound a stage's code and arguments, and the depth to which later passes recurse.
constexpr int kLargestFormula = 400;
constexpr size_t kMostSources = 24;

struct Read {
  double elements;
  bool is_in_step;  // each element reads the source's element of the same coordinates
};

/// What it takes to compute a pure value from buffers.
struct Formula {
  int cost = 0;
  int nodes = 0;
  std::map<Value, Read> sources;
  int expiry = Aliases::kNever;  // the first node that overwrites a source
};

/// Whether an overlay holds all of its operand, each element at its own coordinates.
bool only_pads_the_end(const Node& overlay, const Shape& sizes, const Shape& padded) {
  Index exprs = identity_index(padded);
  for (int d = 0; d < length(sizes); ++d) {
    if (!provably_le(sizes[d], padded[d])) return false;
    if (sizes[d] != padded[d]) exprs.push_back(sizes[d] - exprs[d] - 1);
  }
  return overlay.exprs == exprs;
}

class Realizer {
 public:
  Realizer(const Graph& graph, const CostsByDevice& costs)
      : graph_(&graph),
        costs_(&costs),
        aliases_(graph),
        orders_(find_memory_orders(graph)),
        demands_(find_demands(graph)),
        users_(graph.types.size()),
        formulas_(graph.types.size()),
        is_hoisted_(graph.types.size()),
        rewriter_(graph) {
    for (int at = 0; at < length(graph.nodes); ++at) {
      for (Value operand : graph.nodes[at].operands) users_[operand].push_back(at);
    }
  }

  Graph run() {
    return rewriter_.run([&](const Node& node) {
      if (node.op == Op::materialize && is_hoisted_[node.result()]) return;
      rewriter_.copy(node);
      if (!node.is_pure()) return;
      formulas_[node.result()] = formula_of(node);
      if (must_store(node) || is_worth_storing(node)) store(node.result());
    });
  }

 private:
  [[nodiscard]] double elements(Value value) const {
    return static_cast<double>(estimate(element_count(graph_->types[value])));
  }

  /// Whether an overlay or gather jumps about along the dimension in which its source is contiguous.
  [[nodiscard]] bool is_irregular(const Node& node) const {
    const Order& order = orders_[node.operands[0]];
    if (order.empty()) return false;
    const int rank = graph_->types[node.result()].rank();
    bool jumps = false;
    for_each_atom(node.exprs[order.back()], [&](const Atom& atom) {
      jumps |= atom.is_index() ? atom.id >= rank : !atom.is_symbol() && has_index(atom.left);
    });
    return jumps;
  }

  [[nodiscard]] Formula formula_of(const Node& node) const {
    const double own = elements(node.result());
    if (node.op == Op::load) {
      const Value memory = node.operands[0];
      return {.sources = {{memory, {own, true}}},
              .expiry = aliases_.next_write(memory, graph_->producers[node.result()])};
    }
    Formula formula{.nodes = 1};
    if (node.op == Op::map) formula.cost = cost(node.function);
    if (node.op == Op::random) formula = {.cost = kRandomCost, .nodes = kRandomCost};
    if (node.op == Op::overlay || node.op == Op::gather) {
      formula.cost = is_irregular(node) ? (*costs_)(graph_->types[node.result()].device).gather_cost : 2;
    }
    for (auto operand = node.operands.begin(); operand != node.operands.end(); ++operand) {
      if (std::find(node.operands.begin(), operand, *operand) != operand) continue;
      const Formula& part = formulas_[*operand];
      formula.cost += part.cost;
      formula.nodes += part.nodes;
      formula.expiry = std::min(formula.expiry, part.expiry);
      for (const auto& [source, read] : part.sources) {
        Read& merged = formula.sources.try_emplace(source, Read{0, true}).first->second;
        merged = {std::max(merged.elements, std::min(read.elements, own)),
                  merged.is_in_step && read.is_in_step && node.op == Op::map};
      }
    }
    return formula;
  }

  /// Whether `write` would overwrite elements that other points of its loop still need for `formula`.
  [[nodiscard]] bool races(const Formula& formula, const Node& write) const {
    if (write.op != Op::write) return true;
    const Value target = write.operands[0];
    const bool is_plain =
        write.function == ScalarOp::cast && write.exprs == identity_index(graph_->types[target].sizes);
    return std::ranges::any_of(formula.sources, [&](const auto& entry) {
      const auto& [source, read] = entry;
      return aliases_.family(source) == aliases_.family(target) && !(is_plain && source == target && read.is_in_step);
    });
  }

  [[nodiscard]] bool must_store(const Node& node) const {
    const Formula& formula = formulas_[node.result()];
    if (node.combines() || formula.nodes > kLargestFormula || formula.sources.size() > kMostSources) return true;
    return std::ranges::any_of(users_[node.result()], [&](int user) {
      return user > formula.expiry || (user == formula.expiry && races(formula, graph_->nodes[user]));
    });
  }

  /// A buffer that the graph fills with `value` anyway, and never changes.
  [[nodiscard]] const Node* existing_buffer(Value value) const {
    for (int at : users_[value]) {
      const Node& user = graph_->nodes[at];
      if (user.op == Op::materialize && !aliases_.is_written(user.result())) return &user;
    }
    return nullptr;
  }

  [[nodiscard]] bool is_constant(Value value) const {
    const Node& node = *graph_->producer(value);
    return node.op == Op::constant ? node.operands.empty()
                                   : node.op == Op::map && node.operands.size() == 1 && is_constant(node.operands[0]);
  }

  /// The same for a padded copy, whose first elements along each dimension are the value's.
  [[nodiscard]] const Node* existing_padded_buffer(Value value) const {
    const Shape& sizes = graph_->types[value].sizes;
    for (int at : users_[value]) {
      const Node& user = graph_->nodes[at];
      if (user.op != Op::overlay || user.operands[0] != value || !is_constant(user.operands[1])) continue;
      const Type& padded = graph_->types[user.result()];
      if (padded.rank() == length(sizes) && only_pads_the_end(user, sizes, padded.sizes))
        return existing_buffer(user.result());
    }
    return nullptr;
  }

  [[nodiscard]] bool is_worth_storing(const Node& node) const {
    const Value value = node.result();
    const Formula& formula = formulas_[value];
    const Type& type = graph_->types[value];
    if (demands_[value] < kSlack || is_transparent(*graph_, node)) return false;
    const Costs costs = (*costs_)(type.device);
    if (demands_[value] >= kBroadcastDemand && formula.cost > costs.broadcast_budget) return true;
    if (formula.cost > std::max(kRecomputeBudget, costs.instructions_per_byte * byte_size(type.dtype))) return true;
    double read_bytes = 0;
    for (const auto& [source, read] : formula.sources)
      read_bytes += read.elements * byte_size(graph_->types[source].dtype);
    const double own_bytes = elements(value) * byte_size(type.dtype);
    if (existing_buffer(value) != nullptr) return read_bytes >= own_bytes;
    return demands_[value] < kBroadcastDemand && read_bytes > own_bytes * kSlack;
  }

  Tensor fill_now(const Node& store) {
    for (const Node* early : rewriter_.missing_for({store.result()})) rewriter_.copy(*early);
    is_hoisted_[store.result()] = true;
    return load(rewriter_[store.result()]);
  }

  Tensor stored(Value value) {
    const Shape& sizes = graph_->types[value].sizes;
    if (const Node* store = existing_buffer(value)) return fill_now(*store);
    const Node* padded = graph_->producer(value)->combines() ? nullptr : existing_padded_buffer(value);
    if (padded != nullptr) return reindex(fill_now(*padded), sizes, identity_index(sizes));
    return load(materialize(rewriter_[value], dense_strides(sizes, orders_[value])));
  }

  void store(Value value) {
    rewriter_.replace(value, stored(value));
    formulas_[value] = {.sources = {{value, {elements(value), true}}}};
  }

  const Graph* graph_;
  const CostsByDevice* costs_;
  Aliases aliases_;
  std::vector<Order> orders_;
  std::vector<double> demands_;
  std::vector<std::vector<int>> users_;
  std::vector<Formula> formulas_;
  std::vector<bool> is_hoisted_;
  Rewriter rewriter_;
};

}  // namespace

Graph realize(const Graph& graph, const CostsByDevice& costs) { return Realizer(graph, costs).run(); }

}  // namespace ferrite
