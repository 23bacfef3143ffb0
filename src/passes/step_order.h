#pragma once
#include <cstdint>
#include <optional>
#include <vector>

namespace ferrite {

/// Keeps steps in an order that respects their dependencies while they are added and merged. Steps are numbered as
/// they are added.
class StepOrder {
 public:
  /// Adds a last step, which must follow `predecessors`.
  int append(std::vector<int> predecessors);
  /// Keeps all steps so far ahead of all later ones.
  void fence() { floor_ = static_cast<int>(order_.size()); }

  /// The step that `step` has been merged into, or itself.
  [[nodiscard]] int current(int step) const;
  [[nodiscard]] bool precedes(int a, int b) const { return positions_[a] < positions_[b]; }
  /// Whether few steps follow `step`.
  [[nodiscard]] bool is_recent(int step) const;

  /// The steps between the two that `late` needs, which must move ahead if they are merged. There is no answer if one
  /// of those needs `early`, if the two are fenced off, or if there are many: the limit keeps the search short.
  [[nodiscard]] std::optional<std::vector<int>> steps_to_hoist(int early, int late) const;
  void merge(int early, int late, const std::vector<int>& hoisted);

  [[nodiscard]] const std::vector<int>& order() const { return order_; }

 private:
  std::vector<std::vector<int>> predecessors_;
  std::vector<int> merged_into_;
  std::vector<int> positions_;
  std::vector<int> order_;
  int floor_ = 0;
};

}  // namespace ferrite
