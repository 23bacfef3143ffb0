#pragma once
#include <cstdint>

#include "passes/costs.h"

namespace ferrite {

/// A launch costs microseconds here, so a broadcast value is computed again unless it is dear.
constexpr Costs cuda_costs(int64_t multiprocessors) {
  return {
      .broadcast_budget = 24,
      .instructions_per_byte = 15,
      .gather_cost = 2,
      .enough_rows = 4 * multiprocessors,
      .shortest_row_part = 4096,
      .enough_columns = 512 * multiprocessors,
      .shortest_column_part = 128,
      .narrowest_columns = 256,
      .shortest_parted_row = 256,
      .widened_columns = 128 * multiprocessors,
      .most_fold_parts = multiprocessors,
      .longest_folded_row = 8192,
      .fewest_scan_parts = 8,
      .largest_scratch_bytes = int64_t{1} << 20,
  };
}

}  // namespace ferrite
