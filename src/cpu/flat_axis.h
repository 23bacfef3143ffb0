#pragma once
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "cpu/point.h"

namespace ferrite::cpu {

/// Several axes of a kernel, or none, whose points are numbered through as if they were one.
struct FlatAxis {
  std::vector<int> axes;  // from slow to fast
  Shape extents;

  [[nodiscard]] Expr extent() const { return product(extents); }
  /// The number of a point, in terms of its indices.
  [[nodiscard]] Expr position() const;
  /// Lets an index run on past its extent, in place of the slower axis, wherever none of `exprs` can tell.
  [[nodiscard]] FlatAxis joined_for(std::span<const Expr> exprs) const;
  /// How much `expr` grows from one point to the next, if that is always the same.
  [[nodiscard]] std::optional<Expr> stride_in(const Expr& expr) const;

  [[nodiscard]] Point at(const Point& point, Value position) const;
};

/// Neighbouring points of a FlatAxis.
struct Piece {
  Value begin;
  Value count;
  /// Divides `begin`, and `count` too unless the piece reaches the end.
  int64_t factor = 1;
};

/// Calls `body` on each part of `piece`, which is not empty, and tells it how many points come before.
void for_each_part(const Piece& piece, int64_t size, const std::function<void(const Piece&, Value)>& body);

/// The points of a piece that differ only in their fastest index. `outside` has the other indices.
struct Run {
  Point outside;
  Piece indices;
  Value skipped;  // how many points of the piece come before it
};

void for_each_run(const Point& point, const FlatAxis& axis, const Piece& piece,
                  const std::function<void(const Run&)>& body);

/// Covers `indices` with steps of up to `registers` vectors of f32. `body` also gets how many come before the step.
void for_each_step(const Piece& indices, int registers, const std::function<void(const Step&, Value skipped)>& body);

/// A rectangle of points, and the statements that may be computed ahead of the loop along its columns.
struct Rectangle {
  const FlatAxis& row_axis;
  Piece rows;
  const FlatAxis& column_axis;
  Piece columns;
  std::span<const int> hoistable;
};

/// Steps along the columns, and tells `body` the row and the first column of each step, counted from the corner.
void for_each_step(const Point& point, const Rectangle& rectangle, int registers,
                   const std::function<void(Point&, Value row, Value column)>& body);

}  // namespace ferrite::cpu
