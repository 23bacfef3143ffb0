#include "cpu/tiling.h"

#include <algorithm>

#include "cpu/costs.h"
#include "symbolic/translate.h"

namespace ferrite::cpu {
namespace {

/// Longer runs of additions would round worse than eager's libraries do.
constexpr int64_t kMostBlockDepth = 768;
constexpr int64_t kDepthMultiple = 32;
constexpr int64_t kMostBlockColumns = 512;
constexpr int64_t kWideBlockPanels = 4;
/// With more rows, the first ones' wait for a block is lost among the others.
constexpr int64_t kMostRowsForPrefetch = 512;
/// With so few rows a product waits for memory, which is read fastest along long, few rows.
constexpr int64_t kFewRows = 16;
constexpr int64_t kShallowDepth = 32;
constexpr int64_t kWideColumns = 1024;
/// Of the sums of a chunk.
constexpr int64_t kMostSums = int64_t{384} * 1024;
/// Blocks are kept narrow enough to give about this many pieces of work.
constexpr int64_t kEnoughPieces = 32;
/// Packing a block takes as long as multiplying about ten rows by it.
constexpr int64_t kManyRows = 3000;
/// Taller tiles run out of address registers, and out of ways in the first-level cache.
constexpr int kMostTileRows = 8;
/// Two multiply-add units with a latency of four.
constexpr int kSumsInFlight = 8;

// In cycles for each element.
constexpr double kCopying = 0.15;
constexpr double kTransposing = 0.25;
constexpr double kWaitingForMemory = 0.3;

int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

/// Each run of the depth, such as a tap of a convolution, must be contiguous, and lie in the padding whole or not at
/// all.
bool may_read_rows_in_place(const Kernel& kernel, const Factor& rows, const Tiling& tiling) {
  constexpr int64_t kShortestRun = 16;
  const Statement* load = padded_load(kernel, rows);
  if (load == nullptr || load->dtype != tiling.element || !rows.runs_along_depth) return false;
  const int last = rows.depth.axes.back();
  const Expr& run = rows.depth.extents.back();
  return stride_along(load->exprs[0], last) == 1 && known_factor(run) % tiling.panels.interleaved == 0 &&
         (run == rows.depth.extent() || estimate(run) >= kShortestRun) &&
         !(load->mask && tiling.product.dependences[*load->mask].varies_along(last));
}

bool lies_in_panels(const Kernel& kernel, const Factor& columns, const Tiling& tiling, int lanes) {
  const Statement* load = plain_load(kernel, columns);
  if (load == nullptr || load->dtype != tiling.element) return false;
  const Shape extents = kernel.axes();
  const auto position = [&](const FlatAxis& axis) {
    return FlatAxis{axis.axes, permuted(extents, axis.axes)}.position();
  };
  const Expr depth = columns.depth.extent();
  const Expr rest = load->exprs[0] - tiling.panels.offset(position(columns.depth), position(columns.side), depth);
  const auto varies = [&](int axis) { return has_index(rest, axis); };
  // Whole vectors are read. A single panel could be a slice of a matrix, whose last row ends sooner.
  const Expr width = columns.side.extent();
  return width.is_constant() && (width.constant() > tiling.panels.width || width.constant() % lanes == 0) &&
         std::ranges::none_of(columns.side.axes, varies) && std::ranges::none_of(columns.depth.axes, varies);
}

/// The larger factor is likelier to come from main memory.
bool is_worth_prefetching(const Kernel& kernel, const Product& product, const Processor& processor) {
  const Factor& columns = product.columns;
  const Statement* load = plain_load(kernel, columns);
  const int64_t rows = estimate(product.rows.side.extent());
  const int64_t own = estimate(columns.side.extent());
  return load != nullptr && columns.side.stride_in(load->exprs[0]) && columns.depth.stride_in(load->exprs[0]) &&
         rows > kFewRows && own > rows &&
         own * estimate(columns.depth.extent()) * byte_size(load->dtype) > processor.block_bytes;
}

void choose_tile(Tiling& tiling, const Processor& processor) {
  const int widest = processor.panel_width() / processor.lanes(DType::f32);
  tiling.vectors = ceil_div(tiling.product.columns.side.extent(), processor.lanes(DType::f32));
  tiling.tile_vectors =
      tiling.vectors.is_constant() ? static_cast<int>(std::min<int64_t>(tiling.vectors.constant(), widest)) : widest;
  const int sums = processor.registers * 3 / 4;
  tiling.tile_rows = sums / tiling.tile_vectors >= kMostTileRows ? kMostTileRows : sums / widest;
}

void choose_blocks(Tiling& tiling, const Processor& processor) {
  const Factor& columns = tiling.product.columns;
  const Expr depth = columns.depth.extent();
  const Expr rows = tiling.product.rows.side.extent();
  const int64_t width = tiling.panels.width;
  const int64_t panels = std::max<int64_t>(1, divide_up(estimate(columns.side.extent()), width));
  const bool is_skinny = estimate(rows) <= kFewRows && !columns.runs_along_depth && !tiling.reads_columns_in_place;

  // A block may share the cache with the next. Rows that must be packed are so for each block, which had better be
  // wide.
  const int64_t room = processor.block_bytes / byte_size(tiling.element) / (tiling.prefetches_columns ? 2 : 1);
  const int64_t wanted_columns = tiling.reads_rows_in_place ? width : std::min(panels, kWideBlockPanels) * width;
  const int64_t fitting =
      std::min(room / wanted_columns / kDepthMultiple * kDepthMultiple, kMostBlockDepth * tiling.panels.interleaved);
  const int64_t deepest = is_skinny ? kShallowDepth : fitting;
  tiling.block_depth = ceil_div(depth, max(ceil_div(depth, deepest), 1) * kDepthMultiple) * kDepthMultiple;
  tiling.most_block_depth = depth.is_constant() ? std::max(tiling.block_depth.constant(), kDepthMultiple) : deepest;

  const int64_t pieces = estimate(tiling.product.batch.extent()) * divide_up(estimate(rows), tiling.group_rows);
  int64_t most =
      std::min(room / (width * tiling.most_block_depth), (is_skinny ? kWideColumns : kMostBlockColumns) / width);
  if (columns.side.extent().is_constant()) {
    most = std::min(most, std::max(panels * pieces / kEnoughPieces, is_skinny ? kMostBlockColumns / 2 / width : 1));
    most = divide_up(panels, divide_up(panels, std::max<int64_t>(most, 1)));
  }
  tiling.block_columns = std::max<int64_t>(most, 1) * width;
  tiling.chunk_rows = kMostSums / std::max<int64_t>(tiling.block_columns, kMostLanes) / kGroupRows * kGroupRows;
}

double estimate_cycles(const Tiling& tiling, const Processor& processor) {
  const Product& product = tiling.product;
  const auto size = [](const Expr& extent) { return static_cast<double>(estimate(extent)); };
  const auto packing = [](bool transposes) { return kCopying + (transposes ? kTransposing : 0); };
  const double rows = size(product.rows.side.extent());
  const double columns = size(product.columns.side.extent());
  const double depth = size(product.rows.depth.extent());
  const double sums = std::min<double>(tiling.tile_rows, rows) * tiling.tile_vectors;
  double cycles =
      rows * size(tiling.vectors) * depth / tiling.panels.interleaved / 2 * std::max(1.0, kSumsInFlight / sums);
  const auto waiting = [&](double side) {
    return side * depth * byte_size(tiling.element) > 2.0 * processor.block_bytes ? kWaitingForMemory : 0;
  };
  if (!tiling.reads_columns_in_place) {
    cycles += columns * depth *
              (packing(product.columns.runs_along_depth) +
               (tiling.prefetches_columns ? waiting(columns) / 2 : waiting(columns)));
  }
  if (!tiling.reads_rows_in_place) {
    const int64_t blocks = divide_up(estimate(product.columns.side.extent()), tiling.block_columns);
    cycles += rows * depth * static_cast<double>(blocks) * (packing(false) + waiting(rows));
  }
  return cycles + (rows * columns * packing(product.is_stored_transposed));
}

Tiling tile(const Kernel& kernel, Product product, const Processor& processor) {
  const bool in_pairs = processor.multiplies_bf16() && kernel.body[product.rows.value].dtype == DType::bf16;
  Tiling tiling{.product = std::move(product),
                .element = in_pairs ? DType::bf16 : DType::f32,
                .panels = {processor.panel_width(), in_pairs ? 2 : 1}};
  const Factor& rows = tiling.product.rows;
  tiling.reads_rows_in_place = may_read_rows_in_place(kernel, rows, tiling);
  tiling.reads_columns_in_place = lies_in_panels(kernel, tiling.product.columns, tiling, processor.lanes(DType::f32));
  tiling.prefetches_columns = tiling.reads_columns_in_place ? estimate(rows.side.extent()) <= kMostRowsForPrefetch
                                                            : is_worth_prefetching(kernel, tiling.product, processor);
  choose_tile(tiling, processor);
  const bool vectors_cross_rows = tiling.product.is_stored_transposed || !rows.runs_along_depth;
  tiling.group_rows = vectors_cross_rows ? kGroupRows : tiling.tile_rows;
  choose_blocks(tiling, processor);
  tiling.row_tasks = ceil_div(rows.side.extent(), tiling.group_rows);
  tiling.tasks = tiling.product.batch.extent() * tiling.row_tasks * tiling.vectors;
  const Expr rows_of_task = min(rows.side.extent(), tiling.group_rows);
  tiling.group = ceil_div(2 * kCyclesForAThread, max((rows_of_task + 1) * (rows.depth.extent() + kDepthMultiple), 1));
  const int64_t blocks =
      estimate(tiling.product.batch.extent() * ceil_div(tiling.product.columns.side.extent(), tiling.block_columns));
  tiling.packs_for_few_rows = !tiling.reads_columns_in_place && blocks * estimate(rows.side.extent()) < kManyRows;
  tiling.cycles = estimate_cycles(tiling, processor);
  return tiling;
}

}  // namespace

Tiling choose_tiling(const Kernel& kernel, const Processor& processor) {
  const Product product = analyse_product(kernel);
  Tiling plain = tile(kernel, product, processor);
  Tiling transposed = tile(kernel, product.transposed(), processor);
  return std::move(transposed.cycles < plain.cycles ? transposed : plain);
}

}  // namespace ferrite::cpu
