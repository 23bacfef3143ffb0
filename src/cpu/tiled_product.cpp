#include "cpu/tiled_product.h"

#include <algorithm>
#include <vector>

#include "cpu/epilogue.h"
#include "cpu/microkernel.h"
#include "cpu/packing.h"
#include "cpu/row_source.h"
#include "symbolic/bounds.h"

namespace ferrite::cpu {
namespace {

class TiledProduct {
 public:
  TiledProduct(Builder& builder, const Kernel& kernel, const Tiling& tiling)
      : builder_(&builder),
        kernel_(&kernel),
        tiling_(&tiling),
        product_(&tiling.product),
        entry_(builder, kernel, product_->dependences),
        workspace_(builder),
        lanes_(builder.processor().lanes(DType::f32)),
        is_one_block_deep_(provably_le(product_->rows.depth.extent(), tiling.most_block_depth)),
        row_source_(workspace_, entry_, kernel, tiling),
        column_packer_(workspace_, product_->columns, tiling.element, tiling.block_columns, tiling.most_block_depth),
        epilogue_(workspace_, kernel, *product_, tiling.group_rows, tiling.block_columns),
        panels_(workspace_.dense(DType::f32, tiling.block_columns / tiling.panels.width * tiling.panel_rows(),
                                 tiling.panels.width)),
        sums_(
            workspace_.padded(DType::f32, is_one_block_deep_ ? kGroupRows : tiling.chunk_rows, tiling.block_columns)) {}

  /// Tasks that follow each other within a block run together, so that it is packed once for all of them.
  void emit() {
    for (const auto* statements : {&product_->rows.statements, &product_->columns.statements, &product_->ahead_of_sum})
      entry_.run(*statements);
    const Value end = builder_->parameters().end;
    const Value row_tasks = number(tiling_->row_tasks);
    const Value vectors = number(tiling_->vectors);
    const int64_t block_vectors = tiling_->block_columns / lanes_;
    const Variable task = builder_->variable(builder_->parameters().begin);
    builder_->repeat([&] {
      const Value batch = unsigned_quotient(task.get(), row_tasks * vectors);
      const Value in_batch = task.get() - (batch * row_tasks * vectors);
      const Value first_vector = unsigned_quotient(in_batch, row_tasks * block_vectors) * block_vectors;
      const Value width = min(vectors - first_vector, block_vectors);
      const Value from = in_batch - (first_vector * row_tasks);
      const Value to = min(from + (end - task.get()), width * row_tasks);
      // Rows go to whoever has the task of their first vector.
      const auto row_of = [&](Value in_block) {
        return min(unsigned_quotient(in_block + width - 1, width) * tiling_->group_rows,
                   number(product_->rows.side.extent()));
      };
      const Value first_column = first_vector * lanes_;
      const Piece rows{row_of(from), row_of(to) - row_of(from), tiling_->group_rows};
      const Piece columns{first_column,
                          min(number(product_->columns.side.extent()) - first_column, tiling_->block_columns),
                          tiling_->block_columns};
      builder_->when(rows.count > 0, [&] { multiply_blocks(product_->batch.at(entry_, batch), rows, columns); });
      task.set(task.get() + (to - from));
      return task.get() < end;
    });
  }

 private:
  /// A part of the columns' factor, ready for the microkernel.
  struct Block {
    Piece columns;
    Piece depth;
    Matrix first_panel;
    Value panel_rows;
    Pointer next;  // in the factor's own buffer, if that is prefetched
  };

  struct Group {
    Piece rows;
    Value skipped;  // the rows that have passed by the block before
    Matrix sums;
  };

  struct Tile {
    Value row;     // in its group
    Value column;  // in its block
    int height;
    int vectors;
  };

  [[nodiscard]] Value number(const Expr& expr) const { return entry_.indices().uniform(expr); }

  [[nodiscard]] Value is_last(const Piece& depth) const {
    return equal(depth.begin + depth.count, number(product_->rows.depth.extent()));
  }

  void multiply_blocks(const Point& point, const Piece& rows, const Piece& columns) {
    const Value depth = number(product_->rows.depth.extent());
    if (is_one_block_deep_) {
      multiply_block(point, rows, prepare_block(point, columns, {like(depth, 0), depth, 0}));
      return;
    }
    const Value step = number(tiling_->block_depth);
    for_each_part(rows, tiling_->chunk_rows, [&](const Piece& chunk, Value /*skipped*/) {
      const Variable done = builder_->variable(builder_->constant(0));
      builder_->repeat([&] {
        const Piece part{done.get(), min(depth - done.get(), step), known_factor(tiling_->block_depth)};
        multiply_block(point, chunk, prepare_block(point, columns, part));
        done.set(done.get() + step);
        return done.get() < depth;
      });
    });
  }

  /// Where a factor that is a plain load has an element.
  [[nodiscard]] Pointer address(const Point& point, const Factor& factor, Value side, Value depth) const {
    return factor.depth.at(factor.side.at(point, side), depth).address(kernel_->body[factor.value]);
  }

  Block prepare_block(const Point& point, const Piece& columns, const Piece& depth) {
    const Factor& factor = product_->columns;
    Pointer next;
    if (tiling_->prefetches_columns) {
      const Value ends = is_last(depth);
      next = address(point, factor, select(ends, columns.begin + columns.count, columns.begin),
                     select(~ends, depth.begin + depth.count, 0));
    }
    if (tiling_->reads_columns_in_place) {
      const Matrix first{{address(point, factor, columns.begin, depth.begin).ir, DType::f32}, tiling_->panels.width};
      return {columns, depth, first, in_words(number(factor.depth.extent()), tiling_->element), next};
    }
    builder_->when(depth.count > 0,
                   [&] { column_packer_.into_panels(point, columns, depth, panels_, tiling_->panel_rows()); });
    return {columns, depth, panels_, builder_->constant(tiling_->panel_rows()), next};
  }

  void multiply_block(const Point& point, const Piece& rows, const Block& block) {
    for_each_part(rows, tiling_->group_rows, [&](const Piece& own, Value skipped) {
      const Group group{own, skipped, is_one_block_deep_ ? sums_ : sums_.from(skipped, 0)};
      row_source_.prepare(point, own, block.depth);
      multiply_group(point, group, block);
      builder_->when(is_last(block.depth), [&] { epilogue_.run(point, group.sums, own, block.columns); });
    });
  }

  /// The sizes that tiles need along a side, largest first. A symbolic side needs all `leftovers`.
  static std::vector<int> sizes_for(const Expr& extent, int whole, std::vector<int> leftovers) {
    if (extent.is_constant()) leftovers = {static_cast<int>(extent.constant() % whole)};
    if (!provably_le(extent, whole - 1)) leftovers.insert(leftovers.begin(), whole);
    std::erase(leftovers, 0);
    return leftovers;
  }

  /// Runs `body` with the first of `sizes` that fits into `left`. The last always does.
  void with_fitting(Value left, std::span<const int> sizes, const std::function<void(int)>& body) {
    if (sizes.size() == 1) {
      body(sizes[0]);
    } else {
      builder_->when(left >= sizes[0], [&] { body(sizes[0]); }, [&] { with_fitting(left, sizes.subspan(1), body); });
    }
  }

  void multiply_group(const Point& point, const Group& group, const Block& block) {
    std::vector<int> narrower = sequence(1, tiling_->tile_vectors);
    std::ranges::reverse(narrower);
    const std::vector<int> widths = sizes_for(tiling_->vectors, tiling_->tile_vectors, narrower);
    const std::vector<int> heights = sizes_for(product_->rows.side.extent(), tiling_->tile_rows, {1});
    const Variable done = builder_->variable(builder_->constant(0));
    builder_->repeat([&] {
      const Value row = done.get();
      with_fitting(group.rows.count - row, heights, [&](int height) {
        loop_at_least_once(like(row, 0), block.columns.count, tiling_->panels.width, [&](Value column) {
          with_fitting(unsigned_quotient(block.columns.count - column + (lanes_ - 1), like(row, lanes_)), widths,
                       [&](int vectors) { multiply_tile(point, group, block, {row, column, height, vectors}); });
        });
        done.set(row + height);
      });
      return done.get() < group.rows.count;
    });
  }

  void multiply_tile(const Point& point, const Group& group, const Block& block, const Tile& tile) {
    const Value panel = unsigned_quotient(tile.column, like(tile.column, tiling_->panels.width));
    const Microkernel sums(*builder_, tiling_->element, tile.height, tile.vectors);
    row_source_.for_each_run(point, group.rows, tile.row, tile.height, block.depth, [&](const RowRun& run) {
      Prefetch prefetch = run.next_rows;
      if (tiling_->prefetches_columns) {
        const Prefetch for_block = prefetch_next_block(block, group.skipped + tile.row, panel);
        prefetch = [=](Value step) { return for_block(run.skipped + step); };
      }
      sums.add(run, block.first_panel.from((panel * block.panel_rows) + run.skipped, 0), prefetch);
    });
    sums.store(group.sums.from(tile.row, tile.column), block.depth.begin > 0);
  }

  /// The first tiles that pass by a block fetch the next one between them. `row` counts from the first.
  [[nodiscard]] Prefetch prefetch_next_block(const Block& block, Value row, Value panel) const {
    const Value strip = unsigned_quotient(row, like(row, tiling_->tile_rows));
    if (tiling_->reads_columns_in_place) {
      const Value width = like(row, tiling_->panels.width);
      return prefetch_across(builder_->offset({block.next.ir, DType::f32}, panel * block.panel_rows * width), width,
                             width, strip);
    }
    const Factor& factor = product_->columns;
    const Value turn = (strip * (tiling_->block_columns / tiling_->panels.width)) + panel;
    if (!factor.runs_along_depth)
      return prefetch_across(block.next, stride_of(factor, factor.depth), block.columns.count, turn);
    const Value stride = stride_of(factor, factor.side);
    const Value first = min(turn * kRowsInTurn, block.columns.count);
    return prefetch_along(builder_->offset(block.next, first * stride), stride, tiling_->panels.interleaved);
  }

  [[nodiscard]] Value stride_of(const Factor& factor, const FlatAxis& axis) const {
    return number(axis.stride_in(kernel_->body[factor.value].exprs[0]).value_or(0));
  }

  Builder* builder_;
  const Kernel* kernel_;
  const Tiling* tiling_;
  const Product* product_;
  Point entry_;
  Workspace workspace_;
  int lanes_;
  bool is_one_block_deep_;
  RowSource row_source_;
  Packer column_packer_;
  Epilogue epilogue_;
  Matrix panels_;
  Matrix sums_;
};

}  // namespace

void emit_tiled_product(Builder& builder, const Kernel& kernel, const Tiling& tiling) {
  if (tiling.tasks != 0) TiledProduct(builder, kernel, tiling).emit();
}

}  // namespace ferrite::cpu
