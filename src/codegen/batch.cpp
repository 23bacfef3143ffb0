#include "codegen/batch.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "codegen/canonical.h"
#include "graph/aliases.h"
#include "graph/indexing.h"
#include "kernel/text.h"
#include "support/format.h"
#include "support/ranges.h"
#include "symbolic/translate.h"

namespace ferrite {
namespace {

/// Fewer launches are not worth a kernel that knows less about its sizes.
constexpr int kSmallestBatch = 4;
constexpr int64_t kSmallBufferBytes = 16384;

/// Gives each step a place: its own position, or that of the earlier step which it joins.
class Placer {
 public:
  explicit Placer(const Graph& graph)
      : graph_(&graph),
        aliases_(graph),
        settled_at_(graph.types.size(), -1),
        read_at_(settled_at_),
        made_at_(settled_at_) {}

  [[nodiscard]] bool may_move(const Step& step) const {
    return std::ranges::all_of(values_made(*graph_, step), [&](Value made) {
      const Type& type = graph_->types[made];
      return aliases_.is_returned(made) || estimate(element_count(type)) * byte_size(type.dtype) <= kSmallBufferBytes;
    });
  }

  /// Steps with equal keys may share a place.
  int place(const Step& step, int position, const std::optional<std::string>& key) {
    const Node* node = std::holds_alternative<int>(step) ? &graph_->nodes[std::get<int>(step)] : nullptr;
    const std::vector<Value> used = values_used(*graph_, step);
    const std::vector<Value> written = families_written(step);
    int latest = fence_;
    for (Value value : used) latest = std::max({latest, made_at_[value], settled_at_[aliases_.family(value)]});
    for (Value family : written) latest = std::max(latest, read_at_[family]);
    const bool is_draw = node != nullptr && node->op == Op::draw;
    if (is_draw) latest = std::max(latest, last_random_call_);

    int chosen = position;
    if (key) {
      int& open = open_.try_emplace(*key, position).first->second;
      chosen = open = open > latest ? open : position;
    }
    for (Value value : used) read_at_[aliases_.family(value)] = std::max(read_at_[aliases_.family(value)], chosen);
    for (Value family : written) settled_at_[family] = chosen;
    for (Value value : values_made(*graph_, step)) made_at_[value] = chosen;
    if (node != nullptr && node->effect == Effect::random && !is_draw) last_random_call_ = chosen;
    if (node != nullptr && node->effect >= Effect::ordered) fence_ = chosen;
    return chosen;
  }

 private:
  [[nodiscard]] std::vector<Value> families_written(const Step& step) const {
    std::vector<Value> families;
    if (const auto* group = std::get_if<Group>(&step)) {
      for (const Stage& stage : group->stages) {
        if (graph_->nodes[stage.node].op == Op::write) families.push_back(aliases_.family(stage.store.buffer));
      }
    }
    return families;
  }

  const Graph* graph_;
  Aliases aliases_;
  // Places, by family and then by value.
  std::vector<int> settled_at_;
  std::vector<int> read_at_;
  std::vector<int> made_at_;
  std::map<std::string, int> open_;
  int fence_ = -1;
  int last_random_call_ = -1;
};

}  // namespace

void batch_launches(const Graph& graph, Schedule& schedule, std::vector<std::optional<KernelCall>>& calls) {
  Placer placer(graph);
  std::vector<std::optional<KernelCall>> general(schedule.size());
  std::vector<std::vector<int>> members(schedule.size());
  for (int at = 0; at < length(schedule); ++at) {
    std::optional<std::string> key;
    if (const std::optional<KernelCall>& call = calls[at]) {
      if (placer.may_move(schedule[at])) {
        const Kernel& kernel = general[at].emplace(for_any_length(*call).value_or(*call)).kernel;
        key = format("{} {}", std::get<Group>(schedule[at]).device, kernel);
      }
    } else if (const Op op = graph.nodes[std::get<int>(schedule[at])].op; op == Op::draw || op == Op::fetch) {
      // These only move out of the way, and keep their order.
      key = op == Op::draw ? "draw" : "fetch";
    }
    members[placer.place(schedule[at], at, key)].push_back(at);
  }

  Schedule steps;
  std::vector<std::optional<KernelCall>> arranged;
  for (const std::vector<int>& batch : members) {
    for (int at : batch) {
      const bool is_batched = general[at] && length(batch) >= kSmallestBatch;
      if (is_batched) std::get<Group>(schedule[at]).is_batched_with_next = at != batch.back();
      steps.push_back(std::move(schedule[at]));
      arranged.push_back(std::move(is_batched ? general[at] : calls[at]));
    }
  }
  schedule = std::move(steps);
  calls = std::move(arranged);
}

}  // namespace ferrite
