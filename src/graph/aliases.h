#pragma once
#include <limits>
#include <vector>

#include "graph/graph.h"

namespace ferrite {

/// Sorts the values in memory into families, so that two of different families never overlap.
/// Distinct inputs are taken not to overlap if one is written; the front end merges those that do.
class Aliases {
 public:
  static constexpr int kNever = std::numeric_limits<int>::max();

  explicit Aliases(const Graph& graph);

  /// One member, the same for the whole family.
  [[nodiscard]] Value family(Value value) const { return families_[value]; }
  /// Whether the caller sees the family after the run.
  [[nodiscard]] bool is_returned(Value value) const { return returned_[family(value)]; }
  [[nodiscard]] bool is_written(Value value) const { return !writes_[family(value)].empty(); }
  /// The first node after `position` that may write to the family, or kNever.
  [[nodiscard]] int next_write(Value value, int position) const;

 private:
  std::vector<Value> families_;
  std::vector<bool> returned_;
  std::vector<std::vector<int>> writes_;
};

}  // namespace ferrite
