#pragma once
#include <cstdint>
#include <functional>

#include "types/device.h"

namespace ferrite {

/// What a processor's generated products can do.
struct ProductCosts {
  /// See passes/panels.h. Zero: all products are left to libraries.
  int panel_width = 0;
  bool multiplies_bf16 = false;  // in pairs, without widening them
  bool leaves_bf16 = false;      // to libraries
};

/// What the passes need to know about a processor. A row reduction runs along memory; a column reduction across it.
struct Costs {
  /// The instructions that a value may take if it is computed again for each element that it is broadcast to.
  int broadcast_budget;
  /// A repeatedly used value may take this many instructions for each of its bytes before it is stored instead.
  int instructions_per_byte;
  /// The instructions that a load takes whose address is not linear across a vector.
  int gather_cost;

  /// How many row reductions at once keep the processor busy, and the shortest part that a row is split into for that.
  int64_t enough_rows;
  int64_t shortest_row_part;

  /// The same for column reductions, and how many neighbouring columns it takes to fill the vectors.
  int64_t enough_columns;
  int64_t shortest_column_part;
  int64_t narrowest_columns;
  /// Where a reduction takes both rows and columns, and its rows are shorter than this, the columns go first.
  int64_t shortest_parted_row;

  /// Where the numbers of both rows and columns are symbolic, rows are laid side by side to give this many columns.
  /// Zero: they are split as for typical sizes.
  int64_t widened_columns;

  /// The most parts, and the longest rows, with which columns are folded in the kernel that reduces their rows.
  int64_t most_fold_parts;
  int64_t longest_folded_row;

  /// A scan that is split reads its elements twice, which takes this many parts to make up for.
  int64_t fewest_scan_parts;

  /// A larger buffer is allocated on its own, and so holds memory only while it is in use.
  int64_t largest_scratch_bytes;

  ProductCosts products;
};

using CostsByDevice = std::function<Costs(Device)>;

}  // namespace ferrite
