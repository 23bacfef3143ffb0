#include "passes/saved_values.h"

#include <algorithm>
#include <array>
#include <limits>
#include <span>

#include "graph/aliases.h"
#include "graph/indexing.h"
#include "graph/symbols.h"
#include "passes/min_cut.h"
#include "support/ranges.h"
#include "symbolic/translate.h"

namespace ferrite {
namespace {

// Costs are in units of 64 bytes.
constexpr int64_t kUnit = 64;
constexpr int64_t kCostOfATensor = 4;
constexpr int64_t kLargestCost = int64_t{1} << 32;
constexpr int64_t kCostInCheckpoint = int64_t{1} << 42;
constexpr int64_t kCostOfAnObject = int64_t{1} << 50;

/// Whether a node does no arithmetic on data, and so is never worth saving for the time that it takes.
bool only_moves(const Node& node) {
  return contains(std::array{Op::constant, Op::iota, Op::reindex, Op::load, Op::view, Op::materialize}, node.op);
}

class Chooser {
 public:
  Chooser(const Graph& graph, const Signature& signature)
      : graph_(&graph),
        aliases_(graph),
        bases_(find_bases(graph)),
        turn_(find_turn(graph)),
        argument_count_(length(signature.may_overwrite_argument)),
        result_count_(length(signature.may_overwrite_result)),
        is_pinned_(graph.nodes.size()),
        binds_symbols_(graph.nodes.size()),
        may_be_overwritten_(graph.types.size()),
        forward_needs_(graph.types.size()),
        is_fixed_(graph.types.size()),
        leaves_checkpoint_(graph.types.size()),
        homes_(graph.types.size()) {
    for (int k = 0; k < argument_count_; ++k) {
      if (signature.may_overwrite_argument[k]) may_be_overwritten_[graph.inputs[k]] = true;
    }
    for (int k = 0; k < result_count_; ++k) {
      if (signature.may_overwrite_result[k]) may_be_overwritten_[bases_[graph.outputs[k]]] = true;
    }
  }

  Saving run() && {
    pin_backward_nodes();
    find_forward_needs();
    find_homes();
    fix_what_cannot_run_again();
    fix_checkpoint_results();
    fix_long_chains();
    const std::vector<Value> operands = fix_stored_operands();
    std::vector<SavedValue> values = cut();
    if (free_activations(operands, values)) values = cut();
    return {std::move(values), std::move(is_pinned_)};
  }

 private:
  [[nodiscard]] const Node& node(int at) const { return graph_->nodes[at]; }
  [[nodiscard]] bool is_pinned(Value value) const {
    return graph_->producer(value) != nullptr && is_pinned_[graph_->producers[value]];
  }
  [[nodiscard]] bool is_in_checkpoint(Value value) const {
    const Node* producer = graph_->producer(value);
    return producer != nullptr && graph_->producers[value] < turn_ && checkpoint_of(*producer) != 0;
  }
  [[nodiscard]] std::span<const Value> gradients() const { return std::span(graph_->outputs).subspan(result_count_); }

  /// A formula of the backward pass that needs no gradient may be computed in the forward pass instead.
  void pin_backward_nodes() {
    SymbolScope scope;
    for (Value input : graph_->inputs) scope.bind(graph_->types[input]);
    bool may_use_new_symbol = false;
    for (int at = 0; at < length(graph_->nodes); ++at) {
      const Node& own = node(at);
      for (Value result : own.results) {
        if (!scope.bind(graph_->types[result]).empty()) binds_symbols_[at] = true;
      }
      if (at < turn_) continue;
      may_use_new_symbol |= binds_symbols_[at] && own.effect >= Effect::ordered;
      is_pinned_[at] = !own.is_pure() || may_use_new_symbol ||
                       (own.op == Op::load && aliases_.is_written(own.operands[0])) ||
                       std::ranges::any_of(own.operands, [&](Value operand) { return is_pinned(operand); });
    }
  }

  void find_forward_needs() {
    for (Value result : std::span(graph_->outputs).first(result_count_)) forward_needs_[result] = true;
    for (int at = turn_ - 1; at >= 0; --at) {
      const auto is_needed = [&](Value value) -> bool { return forward_needs_[value]; };
      if (!node(at).has_effect() && std::ranges::none_of(node(at).results, is_needed)) continue;
      for (Value operand : node(at).operands) forward_needs_[operand] = true;
    }
  }

  /// A formula and the buffer that the forward pass stores it in are one thing to save.
  void find_homes() {
    for (Value value = 0; value < length(homes_); ++value) {
      const Type& type = graph_->types[value];
      if (type.is_tensor() && (!type.in_memory() || may_be_overwritten_[bases_[value]])) continue;
      const Node* store = graph_->producer(value, Op::materialize);
      if (store != nullptr && forward_needs_[value] && !aliases_.is_written(value) && !homes_[store->operands[0]]) {
        homes_[store->operands[0]] = value;
      }
      homes_[value] = value;
    }
  }

  [[nodiscard]] bool can_run_again(int at) const {
    const Node& own = node(at);
    if (own.op == Op::view) return true;
    const auto is_overwritten = [&](Value value) { return aliases_.next_write(value, at) != Aliases::kNever; };
    if (binds_symbols_[at] || own.effect == Effect::mutating || std::ranges::any_of(own.operands, is_overwritten) ||
        std::ranges::any_of(own.results, is_overwritten)) {
      return false;
    }
    if (only_moves(own)) return true;
    if (own.source && own.source->is_kept) return false;
    return checkpoint_of(own) != 0 || (own.is_pure() && !own.combines());
  }

  /// A *fixed* value is not computed in the backward pass.
  void fix_what_cannot_run_again() {
    for (Value input : graph_->inputs) is_fixed_[input] = true;
    for (int at = 0; at < turn_; ++at) {
      const bool is_fixed = !can_run_again(at);
      for (Value result : node(at).results) is_fixed_[result] = is_fixed;
    }
  }

  /// Or else the backward pass of one checkpoint would begin with the forward pass of all before it.
  void fix_checkpoint_results() {
    for (int at = turn_ - 1; at >= 0; --at) {
      const Node& user = node(at);
      const auto leaves = [&](Value value) -> bool { return leaves_checkpoint_[value]; };
      const bool passes_on = only_moves(user) && leaves(user.result());
      for (Value result : user.results) {
        if (leaves(result) && !only_moves(user)) is_fixed_[result] = true;
      }
      for (Value operand : user.operands) {
        if (is_in_checkpoint(operand) &&
            (passes_on || checkpoint_of(*graph_->producer(operand)) != checkpoint_of(user)))
          leaves_checkpoint_[operand] = true;
      }
    }
  }

  /// A formula that carries a value across a library call, as a residual stream does, would bring all earlier ones back
  /// with it.
  void fix_long_chains() {
    constexpr int kNotComputed = Aliases::kNever;
    std::vector<int> computed_after(graph_->types.size(), kNotComputed);  // so many library calls
    std::vector<bool> holds_data(graph_->types.size());
    int calls = 0;
    for (int at = 0; at < turn_; ++at) {
      const Node& own = node(at);
      if (own.op == Op::matmul || own.op >= Op::call) ++calls;
      if (!own.is_pure()) continue;
      const Value result = own.result();
      holds_data[result] = own.op == Op::load ||
                           std::ranges::any_of(own.operands, [&](Value value) -> bool { return holds_data[value]; });
      if (own.op == Op::reindex) {
        if (elements(result) <= elements(own.operands[0])) computed_after[result] = computed_after[own.operands[0]];
      } else if (holds_data[result] && !only_moves(own)) {
        computed_after[result] = calls;
        const auto is_older = [&](Value operand) { return computed_after[operand] < calls; };
        if (checkpoint_of(own) == 0 && std::ranges::any_of(own.operands, is_older)) is_fixed_[result] = true;
      }
    }
  }

  /// Computing a library call's operand again would take a kernel of its own. Returns those that it has fixed.
  std::vector<Value> fix_stored_operands() {
    std::vector<Value> fixed;
    for (int at = turn_; at < length(graph_->nodes); ++at) {
      if (node(at).is_pure() || node(at).op == Op::view) continue;
      for (Value operand : node(at).operands) {
        const Value buffer = holder_of(*graph_, operand);
        const Node* store = graph_->producer(buffer, Op::materialize);
        if (store == nullptr || !forward_needs_[buffer] || is_in_checkpoint(buffer)) continue;
        const Value value = homes_[store->operands[0]] == buffer ? store->operands[0] : buffer;
        if (!is_fixed_[value]) fixed.push_back(value);
        is_fixed_[value] = true;
      }
    }
    return fixed;
  }

  /// An activation function's result follows from a buffer that is saved anyway, and is no wider. Its store then
  /// mostly joins the kernel that reads this buffer for the gradient. Returns whether any of `operands` is such.
  bool free_activations(const std::vector<Value>& operands, const std::vector<SavedValue>& saved) {
    constexpr int64_t kUnavailable = std::numeric_limits<int64_t>::max();
    std::vector<int64_t> widest_source(graph_->types.size(), kUnavailable);
    for (const SavedValue& each : saved) {
      for (Value value : {each.value, each.home.value_or(each.value)}) widest_source[value] = bytes(value);
    }
    const auto to_compute = [&](Value value) {
      int64_t widest = 0;
      for (Value operand : graph_->producer(value)->operands) widest = std::max(widest, widest_source[operand]);
      return widest;
    };
    for (Value value = 0; value < length(widest_source); ++value) {
      if (!is_fixed_[value] && widest_source[value] == kUnavailable) widest_source[value] = to_compute(value);
    }
    bool found = false;
    for (Value value : operands) {
      if (to_compute(value) > bytes(value)) continue;
      is_fixed_[value] = false;
      found = true;
    }
    return found;
  }

  [[nodiscard]] int64_t elements(Value value) const { return estimate(element_count(graph_->types[value])); }

  [[nodiscard]] int64_t bytes(Value value) const {
    const Type& type = graph_->types[value];
    const int64_t width = type.is_tensor() && is_primitive(type.dtype) ? byte_size(type.dtype) : sizeof(int64_t);
    return std::clamp<int64_t>(elements(value), 0, kLargestCost) * width;
  }

  [[nodiscard]] int64_t cost_of_saving(Value value) const {
    const Type& type = graph_->types[value];
    const Node* producer = graph_->producer(value);
    if (producer != nullptr && producer->op == Op::view) return FlowNetwork::kUncuttable;
    if (producer != nullptr && type.kind == Type::Kind::opaque) return kCostOfAnObject;
    const int64_t once = bytes(value) / kUnit;
    // A new buffer is written as well as read, and an argument is held anyway.
    const int64_t if_in_memory = producer == nullptr ? 0 : once;
    const int64_t cost = kCostOfATensor + (homes_[value] ? if_in_memory : (2 * once) + 1);
    const bool is_to_be_dropped = is_in_checkpoint(value) && !is_fixed_[value] && !leaves_checkpoint_[value];
    return is_to_be_dropped ? cost + kCostInCheckpoint : cost;
  }

  std::vector<SavedValue> cut() {
    const int values = length(graph_->types);
    const int source = 2 * values;
    const int sink = source + 1;
    // Each value is an edge, from where it is made to where it is used.
    const auto made = [](Value value) { return 2 * value; };
    const auto used = [](Value value) { return (2 * value) + 1; };
    FlowNetwork network(sink + 1);
    const auto link = [&](int from, int to) { network.add_edge(from, to, FlowNetwork::kUncuttable); };
    std::vector<bool> is_constant(values);
    for (Value constant : std::span(graph_->inputs).subspan(argument_count_)) is_constant[constant] = true;
    for (Value value = 0; value < values; ++value) {
      if (is_constant[value] || is_pinned(value)) continue;
      network.add_edge(made(value), used(value), cost_of_saving(value));
      if (is_fixed_[value]) {
        link(source, made(value));
      } else {
        for (Value operand : graph_->producer(value)->operands) link(used(operand), made(value));
      }
    }
    for (int at = turn_; at < length(graph_->nodes); ++at) {
      if (!is_pinned_[at]) continue;
      for (Value operand : node(at).operands) link(used(operand), sink);
    }
    for (Value gradient : gradients()) link(used(gradient), sink);

    const std::vector<bool> in_backward = std::move(network).cut(source, sink);
    std::vector<SavedValue> saved;
    for (Value value = 0; value < values; ++value) {
      if (is_constant[value] || is_pinned(value)) continue;
      if (in_backward[used(value)] && !in_backward[made(value)]) saved.push_back({value, homes_[value]});
    }
    return saved;
  }

  const Graph* graph_;
  Aliases aliases_;
  std::vector<Value> bases_;
  int turn_;
  int argument_count_;
  int result_count_;
  // By node.
  std::vector<bool> is_pinned_;
  std::vector<bool> binds_symbols_;
  // By base.
  std::vector<bool> may_be_overwritten_;
  // By value.
  std::vector<bool> forward_needs_;
  std::vector<bool> is_fixed_;
  std::vector<bool> leaves_checkpoint_;
  std::vector<std::optional<Value>> homes_;
};

}  // namespace

Saving choose_saved_values(const Graph& joint, const Signature& signature) { return Chooser(joint, signature).run(); }

}  // namespace ferrite
