#include "passes/step_order.h"

#include <algorithm>
#include <set>

#include "support/ranges.h"

namespace ferrite {

constexpr int kFarthestMerge = 64;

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

std::optional<std::vector<int>> StepOrder::steps_to_hoist(int early, int late) const {
  if (positions_[early] < floor_ || length(order_) - positions_[early] > kFarthestMerge) return std::nullopt;
  std::set<int> needed{late};
  std::vector<int> hoisted;
  for (int at = positions_[late]; at > positions_[early]; --at) {
    const int step = order_[at];
    if (!needed.contains(step)) continue;
    if (step != late) hoisted.push_back(step);
    for (int predecessor : predecessors_[step]) {
      if (current(predecessor) == early && step != late) return std::nullopt;
      needed.insert(current(predecessor));
    }
  }
  return hoisted;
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
