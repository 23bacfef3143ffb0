#include "passes/step_order.h"

#include <algorithm>

#include "support/ranges.h"

namespace ferrite {

constexpr int kFewSteps = 64;

int StepOrder::append(std::vector<int> predecessors) {
  const int step = length(predecessors_);
  predecessors_.push_back(std::move(predecessors));
  merged_into_.push_back(step);
  positions_.push_back(length(order_));
  order_.push_back(step);
  return step;
}

int StepOrder::current(int step) const {
  while (merged_into_[step] != step) step = merged_into_[step];
  return step;
}

bool StepOrder::is_recent(int step) const { return length(order_) - positions_[step] <= kFewSteps; }

std::optional<std::vector<int>> StepOrder::steps_to_hoist(int early, int late) const {
  if (positions_[early] < floor_) return std::nullopt;
  std::vector<int> needed{late};
  for (int k = 0; k < length(needed); ++k) {
    if (length(needed) > kFewSteps) return std::nullopt;
    const int step = needed[k];
    for (int predecessor : predecessors_[step]) {
      const int before = current(predecessor);
      if (before == early && step != late) return std::nullopt;
      if (precedes(early, before) && !contains(needed, before)) needed.push_back(before);
    }
  }
  needed.erase(needed.begin());
  return needed;
}

void StepOrder::merge(int early, int late, const std::vector<int>& hoisted) {
  const int first = positions_[early];
  order_.erase(order_.begin() + positions_[late]);
  std::stable_partition(order_.begin() + first, order_.end(), [&](int step) { return contains(hoisted, step); });
  for (int at = first; at < length(order_); ++at) positions_[order_[at]] = at;
  merged_into_[late] = early;
  predecessors_[early].insert(predecessors_[early].end(), predecessors_[late].begin(), predecessors_[late].end());
}

}  // namespace ferrite
