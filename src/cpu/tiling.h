#pragma once
#include <cstdint>

#include "cpu/processor.h"
#include "cpu/product.h"
#include "passes/panels.h"

namespace ferrite::cpu {

/// The most rows that are packed, or transposed on their way out, at once. Each height of a tile divides it.
inline constexpr int kGroupRows = 48;

/// How a product is cut up. A *tile* of sums stays in registers. A *block* of the columns' factor stays in the
/// second-level cache, while a *chunk* of rows passes by it, a *group* at a time.
struct Tiling {
  Product product;
  /// What the factors are multiplied as: f32, or pairs of bf16.
  DType element;
  Panels panels;
  bool reads_rows_in_place;
  bool reads_columns_in_place;
  /// Whether the next block of the columns' factor is fetched ahead, rather than the next rows.
  bool prefetches_columns;

  int tile_rows;
  int tile_vectors;
  int64_t group_rows;
  int64_t chunk_rows;
  int64_t block_columns;
  /// An upper bound, and the value that makes the blocks about equal.
  int64_t most_block_depth;
  Expr block_depth;

  /// A task is one group of rows by one vector of columns. They are numbered by batch, block, rows and vector.
  Expr vectors;
  Expr row_tasks;
  Expr tasks;
  Expr group;
  /// Whether a block serves so few rows that packing it once more would be felt.
  bool packs_for_few_rows;

  /// An estimate for one batch entry.
  double cycles;

  [[nodiscard]] int64_t panel_rows() const { return most_block_depth / panels.interleaved; }
};

/// Lets whichever operand give the rows that makes the product faster.
Tiling choose_tiling(const Kernel& kernel, const Processor& processor);

}  // namespace ferrite::cpu
