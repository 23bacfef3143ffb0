#pragma once
#include <vector>

#include "cpu/flat_axis.h"
#include "kernel/dependence.h"
#include "kernel/kernel.h"

namespace ferrite::cpu {

/// One operand of a product: a formula over the batch, its own side of the result, and the depth that is summed over.
struct Factor {
  int value;
  std::vector<int> statements;
  FlatAxis side;
  FlatAxis depth;
  /// Whether its loads are contiguous along the depth rather than along the side.
  bool runs_along_depth = true;
};

/// The parts of a kernel with a `reduce fma`. Either operand may be the one that gives the rows.
struct Product {
  std::vector<Dependence> dependences;
  int sum;
  FlatAxis batch;
  Factor rows;
  Factor columns;

  /// What follows the sum, and those of its statements that do not need the sum.
  std::vector<int> epilogue;
  std::vector<int> ahead_of_sum;
  FlatAxis result_rows;
  FlatAxis result_columns;
  /// Whether the stores are contiguous from row to row, rather than from column to column.
  bool is_stored_transposed = false;

  [[nodiscard]] Product transposed() const;
};

/// Its rows are the side that the stores are not contiguous along.
Product analyse_product(const Kernel& kernel);

/// The load that `factor` is, if it is no more than that.
const Statement* plain_load(const Kernel& kernel, const Factor& factor);
/// The same, or a load with zeros where an `in_range` does not hold.
const Statement* padded_load(const Kernel& kernel, const Factor& factor);

}  // namespace ferrite::cpu
