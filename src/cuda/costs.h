#pragma once
#include <cstdint>

#include "passes/costs.h"

namespace ferrite {

/// A launch costs microseconds here, so a broadcast value is computed again unless it is dear.
constexpr Costs cuda_costs(int64_t multiprocessors) {
  return {
      .broadcast_budget = 24,
      .enough_rows = 8 * multiprocessors,
      .shortest_row_part = 8192,
      .enough_columns = 1024 * multiprocessors,
      .shortest_column_part = 128,
      .narrowest_columns = 256,
  };
}

}  // namespace ferrite
