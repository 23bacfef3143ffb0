#include "cpu/row_source.h"

namespace ferrite::cpu {

RowSource::RowSource(Workspace& workspace, const Point& entry, const Kernel& kernel, const Tiling& tiling)
    : kernel_(&kernel),
      tiling_(&tiling),
      factor_(&tiling.product.rows),
      packer_(workspace, *factor_, tiling.element, tiling.group_rows, tiling.most_block_depth),
      packed_(factor_->runs_along_depth ? workspace.padded(tiling.element, tiling.group_rows, tiling.most_block_depth)
                                        : workspace.dense(DType::f32, tiling.panel_rows(), kGroupRows)) {
  if (!tiling.reads_rows_in_place || plain_load(kernel, *factor_) != nullptr) return;
  const Value words = entry.indices().uniform(tiling.panel_rows());
  const int lanes = words.builder->processor().lanes(DType::f32);
  loop_at_least_once(like(words, 0), words, lanes, [&](Value word) {
    word.builder->store(packed_.as(DType::f32).at(like(word, 0), word),
                        broadcast(word.builder->constant(0.0, DType::f32), lanes));
  });
}

void RowSource::prepare(const Point& point, const Piece& group, const Piece& depth) const {
  if (tiling_->reads_rows_in_place) return;
  depth.count.builder->when(depth.count > 0, [&] {
    if (factor_->runs_along_depth) {
      packer_.into_rows(point, group, depth, packed_);
    } else {
      packer_.into_panels(point, group, depth, packed_, tiling_->panel_rows());
    }
  });
}

Pointer RowSource::start_in_place(Point point) const {
  const Statement& load = *padded_load(*kernel_, *factor_);
  if (!load.mask) return point.address(load);
  point.run({&*load.mask, 1});
  const Value is_inside = point.value(*load.mask);
  return is_inside.builder->select(is_inside, point.address(load), packed_.start);
}

void RowSource::for_each_run(const Point& point, const Piece& group, Value row, int height, const Piece& depth,
                             const std::function<void(const RowRun&)>& body) const {
  const std::vector<int> rows = sequence(0, height);
  if (!tiling_->reads_rows_in_place) {
    const bool is_by_row = factor_->runs_along_depth;
    body({.starts = mapped(
              rows, [&](int k) { return is_by_row ? packed_.at(row + k, 0) : packed_.at(like(row, 0), row + k); }),
          .word_stride = is_by_row ? 1 : packed_.pitch,
          .words = in_words(depth.count, tiling_->element),
          .skipped = like(row, 0)});
    return;
  }
  const std::vector<Point> places = mapped(rows, [&](int k) { return factor_->side.at(point, group.begin + row + k); });
  const Expr& offset = padded_load(*kernel_, *factor_)->exprs[0];
  const Value stride = point.indices().uniform(
      factor_->side.axes.empty() ? 0 : stride_along(offset, factor_->side.axes.back()).value_or(0));
  row.builder->when(depth.count > 0, [&] {
    cpu::for_each_run(point, factor_->depth, depth, [&](const Run& run) {
      const auto starts = mapped(places, [&](const Point& place) {
        return start_in_place(factor_->depth.at(place, depth.begin + run.skipped));
      });
      body({.starts = starts,
            .word_stride = 1,
            .words = in_words(run.indices.count, tiling_->element),
            .skipped = in_words(run.skipped, tiling_->element),
            .next_rows =
                prefetch_along(row.builder->offset(starts.back(), stride), stride, tiling_->panels.interleaved)});
    });
  });
}

}  // namespace ferrite::cpu
