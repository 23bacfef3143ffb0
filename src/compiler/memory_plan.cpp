#include "compiler/memory_plan.h"

#include <algorithm>
#include <set>

#include "graph/indexing.h"
#include "graph/symbols.h"
#include "support/ranges.h"
#include "symbolic/division.h"
#include "symbolic/translate.h"

namespace ferrite {
namespace {

/// What cuBLAS and the widest vectors ask for.
constexpr int64_t kAlignment = 256;
constexpr int kReturned = -2;

/// Hands out an arena's compartments.
class Compartments {
 public:
  int take(const Expr& bytes) {
    // The smallest free one that fits, or else the largest, which grows.
    auto chosen = free_.lower_bound({estimate(bytes), 0});
    if (chosen == free_.end() && !free_.empty()) --chosen;
    if (chosen == free_.end()) {
      sizes_.push_back(bytes);
      return length(sizes_) - 1;
    }
    const int compartment = free_.extract(chosen).value().second;
    if (!tenants_.contains({compartment, bytes})) sizes_[compartment] = max(sizes_[compartment], bytes);
    tenants_.emplace(compartment, bytes);
    return compartment;
  }

  void give_back(int compartment) { free_.emplace(estimate(sizes_[compartment]), compartment); }

  /// Each compartment's offset, and then the total.
  [[nodiscard]] std::vector<Expr> offsets() const {
    std::vector<Expr> offsets{0};
    for (const Expr& size : sizes_) offsets.push_back(offsets.back() + size);
    return offsets;
  }

 private:
  std::vector<Expr> sizes_;
  std::set<std::pair<int64_t, int>> free_;
  std::set<std::pair<int, Expr>> tenants_;  // so that a size enters a symbolic maximum once
};

Expr bytes_of(const Type& type) { return ceil_div(bytes_spanned(type), kAlignment) * kAlignment; }

class Planner {
 public:
  Planner(const Graph& graph, const Schedule& schedule, const CostsByDevice& costs)
      : graph_(&graph),
        schedule_(&schedule),
        costs_(&costs),
        last_use_(graph.types.size(), -1),
        is_seen_outside_(graph.types.size()) {
    for (Value input : graph.inputs) input_symbols_.bind(graph.types[input]);
    for (int step = 0; step < length(schedule); ++step) {
      const int* node = std::get_if<int>(&schedule[step]);
      for (Value value : values_made(graph, schedule[step])) last_use_[value] = step;
      for (Value value : values_used(graph, schedule[step])) {
        last_use_[value] = step;
        if (node != nullptr && graph.nodes[*node].op != Op::matmul) is_seen_outside_[value] = true;
      }
    }
    // The launches of a batch all run at its end.
    std::vector<int> runs_at = sequence(0, length(schedule));
    for (int step = length(schedule) - 2; step >= 0; --step) {
      if (is_batched_with_next(schedule[step])) runs_at[step] = runs_at[step + 1];
    }
    for (int& step : last_use_) step = step < 0 ? step : runs_at[step];
    for (Value output : graph.outputs) {
      const Value held = holder_of(graph, output);
      last_use_[held] = kReturned;
      is_seen_outside_[held] = true;
    }
  }

  MemoryPlan run() {
    MemoryPlan plan{.scratch_offsets = std::vector<std::optional<Expr>>(graph_->types.size()),
                    .released_after = std::vector<std::vector<Value>>(schedule_->size())};
    std::vector<std::vector<Value>> dying(schedule_->size());
    for (Value value = 0; value < length(last_use_); ++value) {
      if (last_use_[value] >= 0) (is_scratch(value) ? dying : plan.released_after)[last_use_[value]].push_back(value);
    }
    std::ranges::copy_if(graph_->inputs, std::back_inserter(plan.unused_inputs),
                         [&](Value input) { return last_use_[input] == -1; });

    std::map<Device, Compartments> compartments;
    std::map<Value, int> homes;
    for (int step = 0; step < length(*schedule_); ++step) {
      for (Value value : values_made(*graph_, (*schedule_)[step])) {
        if (!is_scratch(value)) continue;
        const Type& type = graph_->types[value];
        homes[value] = compartments[type.device].take(bytes_of(type));
        plan.arenas.try_emplace(type.device, Arena{0, step, step});
      }
      for (Value value : dying[step]) {
        compartments[graph_->types[value].device].give_back(homes[value]);
        plan.arenas.at(graph_->types[value].device).last_step = step;
      }
    }
    for (auto& [device, arena] : plan.arenas) {
      const std::vector<Expr> offsets = compartments[device].offsets();
      arena.bytes = offsets.back();
      for (const auto& [value, home] : homes) {
        if (graph_->types[value].device == device) plan.scratch_offsets[value] = offsets[home];
      }
    }
    return plan;
  }

 private:
  /// The arena is sized before the sizes that depend on data are known.
  [[nodiscard]] bool is_scratch(Value value) const {
    const bool is_ours =
        graph_->producer(value, Op::materialize) != nullptr || graph_->producer(value, Op::matmul) != nullptr;
    const Type& type = graph_->types[value];
    return is_ours && !is_seen_outside_[value] && input_symbols_.binds_all_of(type) &&
           estimate(element_count(type)) <= (*costs_)(type.device).largest_scratch_bytes / byte_size(type.dtype);
  }

  const Graph* graph_;
  const Schedule* schedule_;
  const CostsByDevice* costs_;
  std::vector<int> last_use_;
  std::vector<bool> is_seen_outside_;
  SymbolScope input_symbols_;
};

}  // namespace

Expr bytes_spanned(const Type& type) {
  const Shape& strides = type.memory_strides();
  const Expr elements = is_dense(type.sizes, strides) ? element_count(type) : max(span_of(type.sizes, strides), 0);
  return elements * byte_size(type.dtype);
}

MemoryPlan plan_memory(const Graph& graph, const Schedule& schedule, const CostsByDevice& costs) {
  return Planner(graph, schedule, costs).run();
}

}  // namespace ferrite
