#include "cpu/tiles.h"

#include "cpu/notation.h"
#include "cpu/transpose.h"

namespace ferrite::cpu {
namespace {

/// Room for the longest piece and the idle lanes of a masked step. That also keeps it off the powers of two, which
/// would crowd the rows into a few sets of the cache.
int64_t pitch_of(const Kernel& kernel, const Plan& plan) {
  const OuterLoop& columns = plan.outer.back();
  const Expr& extent = kernel.outer[columns.axis];
  const int64_t longest =
      extent.is_constant() ? (extent - ((columns.count - 1) * columns.tile)).constant() : columns.tile;
  return ((longest / plan.width) + 1) * plan.width;
}

Value size_of(const Range& range) { return range.end - range.begin; }

}  // namespace

Tiles::Tiles(Builder& builder, const Kernel& kernel, const Plan& plan, const Point& point, Range rows, Range columns)
    : builder_(&builder), kernel_(&kernel), rows_(rows), columns_(columns), pitch_(pitch_of(kernel, plan)) {
  const OuterLoop& row_loop = plan.outer[plan.outer.size() - 2];
  const int column_axis = plan.outer.back().axis;
  const Point corner = point.at(row_loop.axis, rows.begin).at(column_axis, columns.begin);
  for (const int at : plan.transposed) {
    const Statement& access = kernel.body[at];
    (access.kind == Statement::Kind::load ? loads_ : stores_)
        .push_back({.statement = at,
                    .memory = builder.stack_array(access.dtype, row_loop.tile * pitch_),
                    .corner = corner.address(access),
                    .stride = point.indices().uniform(stride_along(access.exprs[0], column_axis).value_or(0))});
  }
  for (const Tile& tile : loads_) {
    transpose(tile.corner, tile.stride, tile.memory, builder.constant(pitch_), size_of(rows), size_of(columns));
  }
  if (!plan.tabulated.empty()) fill_tables(plan, point);
}

void Tiles::fill_tables(const Plan& plan, const Point& point) {
  for (const int at : plan.tabulated) {
    tables_.push_back({.statement = at, .memory = builder_->stack_array(kernel_->body[at].dtype, pitch_)});
  }
  const int axis = plan.outer.back().axis;
  vector_loop(columns_, kernel_->outer[axis], plan.width, plan.tail_width, Repeats::harmless, [&](const Step& step) {
    Point inside = point.across(axis, step);
    inside.run(plan.for_tables);
    for (const Tile& table : tables_) {
      builder_->store(place(table, rows_.begin, step), broadcast(inside.value(table.statement), step.lanes));
    }
  });
}

Pointer Tiles::place(const Tile& tile, Value row, const Step& step) const {
  return builder_->offset(tile.memory, ((row - rows_.begin) * pitch_) + (step.first - columns_.begin));
}

void Tiles::read(Point& point, Value row, const Step& step) const {
  for (const Tile& tile : loads_) point.define(tile.statement, builder_->load(place(tile, row, step), step.lanes));
  for (const Tile& table : tables_)
    point.define(table.statement, builder_->load(place(table, rows_.begin, step), step.lanes));
}

void Tiles::write(const Point& point, Value row, const Step& step) const {
  for (const Tile& tile : stores_) {
    builder_->store(place(tile, row, step),
                    broadcast(point.value(kernel_->body[tile.statement].operands[0]), step.lanes));
  }
}

void Tiles::flush() const {
  for (const Tile& tile : stores_) {
    transpose(tile.memory, builder_->constant(pitch_), tile.corner, tile.stride, size_of(columns_), size_of(rows_));
  }
}

}  // namespace ferrite::cpu
