#include "lowering/in_place.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <span>

#include "graph/aliases.h"
#include "graph/text.h"
#include "lowering/table.h"
#include "support/format.h"
#include "support/ranges.h"
#include "types/builtins.h"

namespace ferrite {
namespace {

/// A fused patch is tested for each element, so a longer chain of them would take quadratic time.
constexpr int kMostFusedPatches = 8;

bool is_view(const Node& node) { return node.may_alias && node.effect == Effect::none && node.operands.size() == 1; }
bool is_write_back(const Node& node) { return node.name == "aten::copy_.default"; }

/// A Python call's first operand is its function.
Value changed_operand(const Node& update) { return update.operands.at(update.name.starts_with("python:") ? 1 : 0); }

bool have_same_arguments(const Node& a, int from_a, const Node& b, int from_b) {
  return join(std::span(a.arguments).subspan(from_a)) == join(std::span(b.arguments).subspan(from_b));
}

/// Functionalization takes a view anew for each use.
bool are_same_view(const Graph& graph, Value a, Value b) {
  const Node* first = graph.producer(a);
  const Node* second = graph.producer(b);
  return a == b || (first != nullptr && second != nullptr && is_view(*first) && first->name == second->name &&
                    a - first->result() == b - second->result() && have_same_arguments(*first, 0, *second, 0) &&
                    are_same_view(graph, first->operands[0], second->operands[0]));
}

/// Whether `patch` replaces just those elements of its argument 0 that `view` shows of it.
bool puts_back(const Graph& graph, const Node& patch, const Node& view) {
  static const std::map<std::string, std::string> kInverses{
      {"aten::slice.Tensor", "aten::slice_scatter.default"},
      {"aten::select.int", "aten::select_scatter.default"},
      {"aten::diagonal.default", "aten::diagonal_scatter.default"}};
  const auto inverse = kInverses.find(view.name);
  return inverse != kInverses.end() && inverse->second == patch.name && have_same_arguments(patch, 2, view, 1) &&
         are_same_view(graph, patch.operands[0], view.operands[0]);
}

/// Whether a node takes no more than the layout from its operand 0.
bool ignores_first_operand(const Node& node) {
  return node.name.starts_with("aten::sym_") || (node.name == "aten::copy.default" && node.effect == Effect::none);
}

/// Walks forward, and takes each update that is allowed to continue the memory of its argument.
class Finder {
 public:
  explicit Finder(const Graph& aten)
      : graph_(&aten),
        aliases_(aten),
        memories_(aten.types.size()),
        continued_by_(sequence(0, length(aten.types))),
        lies_in_view_(aten.types.size()) {
    for (Value input : aten.inputs) memory_of(input).input = input;
    for (Value output : aten.outputs) memory_of(output).is_returned = true;
    for (int at = 0; at < length(aten.nodes); ++at) note(aten.nodes[at], at);
  }

  std::vector<bool> run() {
    std::vector<std::pair<Value, Table::Kind>> updates;
    for (int at = 0; at < length(graph_->nodes); ++at) {
      const Node& node = graph_->nodes[at];
      const Table::Entry* entry = lowering_table().find(node.name);
      if (entry == nullptr || entry->kind < Table::Kind::patch || node.results.empty() ||
          !may_overwrite(node, at, entry->kind))
        continue;
      continue_memory(node, at);
      updates.emplace_back(node.result(), entry->kind);
    }
    std::vector<bool> in_place(graph_->types.size());
    for (const auto& [result, kind] : updates) {
      const Memory& memory = memory_of(result);
      in_place[result] =
          memory.input ? ends_in_its_input(memory) : kind != Table::Kind::patch || memory.updates > kMostFusedPatches;
    }
    return in_place;
  }

 private:
  using Use = std::pair<int, int>;  // the node's position, and which of its operands

  struct Memory {
    std::vector<Use> uses;
    std::optional<Value> input;
    bool is_returned = false;
    bool has_unknown_owner = false;
    bool may_be_kept = false;   // by a custom operator
    bool is_restrided = false;  // by a view that may overlap itself, or reach past the tensor
    int updates = 0;
  };

  void note(const Node& node, int at) {
    if (node.name == builtin::kAwaitGradients) turn_ = at;
    if (is_view(node)) {
      memory_of(node.operands[0]).is_restrided |=
          node.name.ends_with("as_strided.default") || node.name == "aten::unfold.default";
      return;
    }
    const bool is_custom = node.effect >= Effect::ordered && !node.name.starts_with("aten::");
    for (int k = ignores_first_operand(node) ? 1 : 0; k < length(node.operands); ++k) {
      Memory& memory = memory_of(node.operands[k]);
      memory.uses.emplace_back(at, k);
      memory.may_be_kept |= is_custom;
    }
    for (Value result : node.results) memory_of(result).has_unknown_owner |= node.may_alias && !is_write_back(node);
  }

  Value current_family(Value value) {
    Value family = aliases_.family(value);
    while (continued_by_[family] != family) family = continued_by_[family] = continued_by_[continued_by_[family]];
    return family;
  }

  Memory& memory_of(Value value) { return memories_[current_family(value)]; }

  static std::span<const Use> uses_after(const Memory& memory, int at) {
    return {std::ranges::upper_bound(memory.uses, at, {}, &Use::first), memory.uses.end()};
  }

  [[nodiscard]] bool only_puts_back(const Node& user, Value changed) const {
    for (const Node* view = graph_->producer(changed); view != nullptr && is_view(*view);
         view = graph_->producer(view->operands[0])) {
      if (puts_back(*graph_, user, *view)) return true;
    }
    return false;
  }

  [[nodiscard]] bool lies_in_view(Value value) const {
    const Node* producer = graph_->producer(value);
    return lies_in_view_[value] || (producer != nullptr && is_view(*producer));
  }

  /// Whether the updates give what is written back. A temporary would show in the input if the call then failed.
  bool ends_in_its_input(const Memory& memory) {
    return std::ranges::any_of(memory.uses, [&](const Use& use) {
      const Node& user = graph_->nodes[use.first];
      return use.second == 1 && is_write_back(user) && user.operands[0] == memory.input;
    });
  }

  bool may_overwrite(const Node& update, int at, Table::Kind kind) {
    const Value changed = changed_operand(update);
    const Type& type = graph_->types[changed];
    const Memory& old = memory_of(changed);
    const Memory& result = memory_of(update.result());
    if (!type.is_tensor() || !has_distinct_elements(type) || old.has_unknown_owner) return false;
    // Someone would see the old value changed, or the new one in an input. A copy stands for a write that eager makes.
    const bool is_kept = old.may_be_kept && kind != Table::Kind::copy;
    if (old.input ? result.is_returned || result.has_unknown_owner : old.is_returned || is_kept) return false;
    // What the forward pass saves may serve several backward passes.
    if (!old.input && graph_->producers[current_family(changed)] < turn_ && turn_ < at) return false;
    // A view is no fresh tensor: it has an offset, and may overlap itself.
    if (lies_in_view(changed) && (old.is_restrided || result.is_restrided || result.is_returned)) return false;
    for (const auto& [position, operand] : uses_after(old, at)) {
      const Node& user = graph_->nodes[position];
      if (operand == 0 && is_write_back(user) && user.operands[0] == old.input) {
        const bool reads_old = user.operands.size() > 1 && &memory_of(user.operands[1]) == &old;
        return !reads_old && uses_after(result, position).empty();
      }
      if (operand != 0 || !only_puts_back(user, changed)) return false;
    }
    return !old.input;
  }

  void continue_memory(const Node& update, int at) {
    const Memory old = std::move(memory_of(changed_operand(update)));
    Memory& result = memory_of(update.result());
    std::vector<Use> uses;
    std::ranges::merge(uses_after(old, at), result.uses, std::back_inserter(uses));
    result.uses = std::move(uses);
    result.input = old.input;
    result.updates = old.updates + 1;
    result.may_be_kept |= old.may_be_kept;
    lies_in_view_[update.result()] = lies_in_view(changed_operand(update));
    continued_by_[current_family(changed_operand(update))] = current_family(update.result());
  }

  const Graph* graph_;
  Aliases aliases_;
  std::vector<Memory> memories_;  // by family
  std::vector<Value> continued_by_;
  std::vector<bool> lies_in_view_;  // by value
  int turn_ = Aliases::kNever;      // where a joint graph's backward pass begins
};

}  // namespace

std::vector<bool> find_updates_in_place(const Graph& aten) { return Finder(aten).run(); }

}  // namespace ferrite
