#include "passes/unused_results.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <span>

#include "graph/indexing.h"
#include "passes/joint.h"
#include "passes/rewrite.h"
#include "support/ranges.h"

namespace ferrite {
namespace {

bool joins_gradients(const Node& node) {
  return node.name == "aten::add.Tensor" || node.name == "aten::cat.default" || node.name == "aten::stack.default";
}

class Shielder {
 public:
  explicit Shielder(const Graph& joint)
      : joint_(&joint), turn_(find_turn(joint)), sources_(joint.types.size(), interned({})), rewriter_(joint) {}

  Shielded run() && {
    find_sources();
    Shielded shielded;
    shielded.graph = rewriter_.run([&](const Node& node) {
      if (&node == &joint_->nodes[turn_]) {
        await_flags_too(node);
      } else if (joins_gradients(node)) {
        shield_operands(node);
      } else {
        rewriter_.copy(node);
      }
    });
    shielded.flags = mapped(flagged_, [](const Sources* set) { return *set; });
    shielded.outputs = mapped(joint_->outputs, [&](Value output) { return *sources_[output]; });
    return shielded;
  }

 private:
  const Sources* interned(Sources set) { return &*sets_.insert(std::move(set)).first; }

  const Sources* united(const Sources* a, const Sources* b) {
    if (a == b || a->empty() || b->empty()) return a->empty() ? b : a;
    Sources both;
    std::ranges::set_union(*a, *b, std::back_inserter(both));
    return interned(std::move(both));
  }

  [[nodiscard]] bool needs_shield(Value operand, const Node& user) const {
    const Type& type = joint_->types[operand];
    return !sources_[operand]->empty() && sources_[operand] != sources_[user.result()] && type.is_tensor() &&
           is_float(type.dtype);
  }

  void find_sources() {
    const std::vector<Value>& given = joint_->nodes[turn_].results;
    for (int k = 0; k < length(given); ++k) sources_[given[k]] = interned({k});
    for (const Node& node : std::span(joint_->nodes).subspan(turn_ + 1)) {
      const Sources* all = interned({});
      for (Value operand : node.operands) all = united(all, sources_[operand]);
      for (Value result : node.results) sources_[result] = all;
      for (Value operand : node.operands) {
        if (node.effect == Effect::mutating) sources_[operand] = all;
        if (joins_gradients(node) && needs_shield(operand, node) && flags_.emplace(sources_[operand], 0).second)
          flagged_.push_back(sources_[operand]);
      }
    }
  }

  void await_flags_too(const Node& turn) {
    std::vector<Type> types = mapped(turn.results, [&](Value result) { return joint_->types[result]; });
    types.resize(types.size() + flagged_.size(), {.dtype = DType::boolean, .strides = Shape()});
    const std::vector<Value> results = rewriter_.builder().graph.append(turn, std::move(types)).results;
    for (int k = 0; k < length(turn.results); ++k)
      rewriter_.replace(turn.results[k], {rewriter_.builder(), results[k]});
    for (int k = 0; k < length(flagged_); ++k) flags_[flagged_[k]] = results[length(turn.results) + k];
  }

  void shield_operands(const Node& old) {
    Builder& builder = rewriter_.builder();
    Node node = rewriter_.translated(old);
    for (int k = 0; k < length(old.operands); ++k) {
      const auto flag = flags_.find(sources_[old.operands[k]]);
      if (flag == flags_.end() || !needs_shield(old.operands[k], old)) continue;
      const Type& type = joint_->types[old.operands[k]];
      if (element_count(type) == 0) continue;
      const Type dense = type.with_strides(dense_strides(type.sizes, order_by_strides(type.memory_strides())));
      node.operands[k] =
          builder.call("aten::masked_fill.Scalar", {node.operands[k], flag->second}, {{0.0}}, {dense})[0];
    }
    rewriter_.replace(old.result(), {builder, builder.append(std::move(node), joint_->types[old.result()])});
  }

  const Graph* joint_;
  int turn_;
  std::set<Sources> sets_;
  std::vector<const Sources*> sources_;  // by value
  std::vector<const Sources*> flagged_;
  std::map<const Sources*, Value> flags_;
  Rewriter rewriter_;
};

}  // namespace

Shielded shield_from_unused_results(const Graph& joint) { return Shielder(joint).run(); }

}  // namespace ferrite
