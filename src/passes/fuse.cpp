#include "passes/fuse.h"

#include <algorithm>
#include <map>

#include "graph/blame.h"
#include "graph/indexing.h"
#include "passes/memory_order.h"
#include "passes/merge_groups.h"
#include "passes/stage.h"
#include "passes/step_order.h"
#include "support/ranges.h"

namespace ferrite {
namespace {

constexpr int kRecentReaders = 6;

class Fuser {
 public:
  explicit Fuser(const Graph& graph)
      : graph_(&graph),
        aliases_(graph),
        orders_(find_memory_orders(graph)),
        makers_(graph.types.size()),
        families_(graph.types.size()) {}

  Schedule run() {
    for (int at = 0; at < length(graph_->nodes); ++at) {
      const Node& node = graph_->nodes[at];
      if (!node.is_pure() && node.op != Op::view) blaming(node, [&] { add(at); });
    }
    Schedule schedule;
    for (int step : order_.order()) schedule.push_back(std::move(steps_[step]));
    return schedule;
  }

 private:
  struct Family {
    std::optional<int> writer;
    std::vector<int> readers;  // since the last write
  };

  Family& family(Value value) { return families_[aliases_.family(value)]; }

  [[nodiscard]] std::optional<int> folding_step(Value value) const {
    const std::optional<int>& maker = makers_[value];
    return maker && holds_parts(*graph_, value) ? std::optional(order_.current(*maker)) : std::nullopt;
  }

  void add(int at) {
    const Node& node = graph_->nodes[at];
    const bool is_stage = node.op == Op::materialize || node.op == Op::write;
    steps_.push_back(is_stage ? Step(group_of_stage(*graph_, at, orders_)) : Step(at));
    const std::vector<Value> used = values_used(*graph_, steps_.back());
    const std::vector<int> candidates = merge_candidates(used);
    int step = order_.append(predecessors(node, used));

    for (Value value : used) family(value).readers.push_back(step);
    for (Value value : used) {
      if (const std::optional<int> maker = folding_step(value)) parts_readers_[*maker] = step;
    }
    for (Value result : node.results) makers_[result] = step;
    if (node.op == Op::write) family(node.operands[0]) = {.writer = step};
    if (node.effect == Effect::random) last_random_ = step;
    if (node.effect >= Effect::ordered) order_.fence();
    if (!is_stage) return;
    for (int candidate : candidates) step = try_merge(step, order_.current(candidate));
  }

  std::vector<int> predecessors(const Node& node, const std::vector<Value>& used) {
    std::vector<int> steps = node.op == Op::write ? family(node.operands[0]).readers : std::vector<int>();
    const auto add_step = [&](const std::optional<int>& step) {
      if (step) steps.push_back(*step);
    };
    for (Value value : used) {
      add_step(makers_[value]);
      add_step(family(value).writer);
    }
    if (node.effect == Effect::random) add_step(last_random_);
    return steps;
  }

  /// The latest come first: they are the least likely to have a step in between.
  std::vector<int> merge_candidates(const std::vector<Value>& used) {
    std::vector<int> makers;
    std::vector<int> readers;
    for (Value value : used) {
      if (const std::optional<int>& maker = makers_[value]) makers.push_back(order_.current(*maker));
      if (const std::optional<int> maker = folding_step(value); maker && parts_readers_.contains(*maker))
        readers.push_back(order_.current(parts_readers_.at(*maker)));
      const std::vector<int>& all = family(value).readers;
      for (int k = std::max(0, length(all) - kRecentReaders); k < length(all); ++k)
        readers.push_back(order_.current(all[k]));
    }
    std::vector<int> candidates;
    for (std::vector<int>* steps : {&makers, &readers}) {
      std::ranges::sort(*steps, [&](int a, int b) { return order_.precedes(b, a); });
      for (int step : *steps) {
        if (std::holds_alternative<Group>(steps_[step]) && !contains(candidates, step)) candidates.push_back(step);
      }
    }
    return candidates;
  }

  /// Returns the step that `step` is part of afterwards.
  int try_merge(int step, int other) {
    if (step == other) return step;
    const auto [early, late] = order_.precedes(step, other) ? std::pair(step, other) : std::pair(other, step);
    const auto writes = [&](int at) { return writes_in_place(*graph_, std::get<Group>(steps_[at])); };
    // Far back, a merge would hold new buffers for long. But an optimizer's writes all come at the end of its graph.
    if (!order_.is_recent(early) && !writes(late) && !writes(early)) return step;
    const std::optional<std::vector<int>> hoisted = order_.steps_to_hoist(early, late);
    if (!hoisted) return step;
    std::optional<Group> merged =
        merge_groups(*graph_, aliases_, std::get<Group>(steps_[early]), std::get<Group>(steps_[late]));
    if (!merged) return step;
    steps_[early] = std::move(*merged);
    order_.merge(early, late, *hoisted);
    return early;
  }

  const Graph* graph_;
  Aliases aliases_;
  std::vector<Order> orders_;
  std::vector<Step> steps_;
  StepOrder order_;
  std::vector<std::optional<int>> makers_;
  std::vector<Family> families_;
  std::optional<int> last_random_;
  std::map<int, int> parts_readers_;  // for each step that folds, the latest that reads any of its parts
};

void drop_unneeded_stores(const Graph& graph, Schedule& schedule) {
  std::vector<bool> is_needed(graph.types.size());
  for (Value output : graph.outputs) is_needed[holder_of(graph, output)] = true;
  for (const Step& step : schedule) {
    for (Value value : values_used(graph, step)) is_needed[value] = true;
  }
  for (Step& step : schedule) {
    auto* group = std::get_if<Group>(&step);
    if (group == nullptr) continue;
    for (Stage& stage : group->stages) stage.is_stored = is_needed[stage.store.buffer];
  }
}

}  // namespace

Schedule fuse(const Graph& graph) {
  Schedule schedule = Fuser(graph).run();
  drop_unneeded_stores(graph, schedule);
  return schedule;
}

}  // namespace ferrite
