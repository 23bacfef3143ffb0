#pragma once
#include "cpu/processor.h"
#include "passes/costs.h"

namespace ferrite {

/// Less work is not worth waking a thread for.
inline constexpr int64_t kCyclesForAThread = 12000;

/// The same for any number of cores, so that a sum's rounding does not depend on the thread count.
/// A launch is cheap here, so almost any broadcast value is worth a buffer.
inline constexpr Costs kCpuCosts{
    .broadcast_budget = 3,
    .instructions_per_byte = 0,
    .gather_cost = 16,
    .enough_rows = 32,
    .shortest_row_part = 32768,
    .enough_columns = 16384,
    .shortest_column_part = 128,
    .narrowest_columns = 64,
    .shortest_parted_row = 64,
    .widened_columns = 1024,
    .most_fold_parts = 0,
    .longest_folded_row = 0,
    .fewest_scan_parts = INT64_MAX,
    .largest_scratch_bytes = INT64_MAX,
};

/// oneDNN's AMX kernels for bf16 are several times faster than any with vectors.
inline Costs cpu_costs(const cpu::Processor& processor, bool has_amx) {
  Costs costs = kCpuCosts;
  costs.products = {
      .panel_width = processor.panel_width(), .multiplies_bf16 = processor.multiplies_bf16(), .leaves_bf16 = has_amx};
  return costs;
}

}  // namespace ferrite
