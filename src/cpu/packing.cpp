#include "cpu/packing.h"

#include "cpu/operations.h"
#include "cpu/transpose.h"

namespace ferrite::cpu {
namespace {

constexpr int kStagedRows = kTransposeBlock;

/// The first of the columns from `column` on that lie in the same panel.
Matrix in_panel(const Matrix& first, int64_t rows, Value column) {
  const Value panel = unsigned_quotient(column, like(column, first.pitch));
  return first.from(panel * rows, column - (panel * first.pitch));
}

}  // namespace

Packer::Packer(Workspace& workspace, const Factor& factor, DType element, int64_t most_side, int64_t most_depth)
    : factor_(&factor),
      staged_(workspace.padded(element, kStagedRows, factor.runs_along_depth ? most_depth : most_side)) {}

void Packer::compute(const Point& point, const Rectangle& rectangle, const Matrix& to) const {
  const int registers = factor_->statements.size() == 1 ? 4 : 2;
  for_each_step(point, rectangle, registers, [&](Point& inside, Value row, Value column) {
    inside.run(factor_->statements);
    const Value value = cpu::compute(ScalarOp::cast, {inside.value(factor_->value)}, to.start.dtype);
    row.builder->store(to.at(row, column), broadcast(value, inside.step().lanes));
  });
}

void Packer::into_rows(const Point& point, const Piece& side, const Piece& depth, const Matrix& to) const {
  compute(point, {factor_->side, side, factor_->depth, depth, factor_->statements}, to);
  if (to.start.dtype == DType::f32) return;
  Builder& builder = *side.count.builder;
  loop_at_least_once(builder.constant(0), side.count, 1,
                     [&](Value row) { builder.store(to.at(row, depth.count), builder.constant(0, DType::bf16)); });
}

void Packer::into_panels(const Point& point, const Piece& side, const Piece& depth, const Matrix& to,
                         int64_t rows) const {
  const DType element = staged_.start.dtype;
  if (!factor_->runs_along_depth) {
    for_each_part(depth, kStagedRows, [&](const Piece& few, Value skipped) {
      compute(point, {factor_->depth, few, factor_->side, side, factor_->statements}, staged_);
      deal_out(few.count, side.count, to.from(in_words(skipped, element), 0), rows);
    });
    return;
  }
  const Matrix words = staged_.as(DType::f32);
  for_each_part(side, kStagedRows, [&](const Piece& few, Value skipped) {
    into_rows(point, few, depth, staged_);
    transpose_squares(words, in_panel(to, rows, skipped), in_words(depth.count, element), like(skipped, 1));
  });
}

/// Moves the staged rows, which lie along the side, into the panels.
void Packer::deal_out(Value depth, Value columns, const Matrix& to, int64_t rows) const {
  Builder& builder = *depth.builder;
  const bool in_pairs = staged_.start.dtype != DType::f32;
  const int lanes = builder.processor().lanes(DType::f32);
  loop_at_least_once(builder.constant(0), columns, lanes, [&](Value column) {
    const Matrix panel = in_panel(to, rows, column);
    // Rows past the depth are never read.
    for (int row = 0; row < kStagedRows; row += in_pairs ? 2 : 1) {
      Value words = builder.load(staged_.at(builder.constant(row), column), lanes);
      if (in_pairs) {
        const Value next = builder.load(staged_.at(builder.constant(row + 1), column), lanes);
        words = reinterpret(interleave(words, select(depth > row + 1, next, 0)), DType::f32);
      }
      builder.store(panel.at(builder.constant(in_pairs ? row / 2 : row), 0), words);
    }
  });
}

}  // namespace ferrite::cpu
