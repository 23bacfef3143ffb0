#include "cpu/flat_axis.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "cpu/notation.h"

namespace ferrite::cpu {
namespace {

bool is_single(const FlatAxis& axis, int end) {
  return std::ranges::all_of(std::span(axis.extents).first(end), [](const Expr& extent) { return extent == 1; });
}

std::vector<Value> unravel(const Point& point, const FlatAxis& axis, Value position) {
  std::vector<Value> indices(axis.axes.size());
  for (int k = length(indices) - 1; k >= 0; --k) {
    const Value extent = point.indices().uniform(axis.extents[k]);
    const Value rest = is_single(axis, k) ? like(position, 0) : unsigned_quotient(position, extent);
    indices[k] = position - (rest * extent);
    position = rest;
  }
  return indices;
}

Point with_indices(Point point, const FlatAxis& axis, std::span<const Value> indices) {
  for (int k = 0; k < length(indices); ++k) point = point.at(axis.axes[k], indices[k]);
  return point;
}

}  // namespace

Expr FlatAxis::position() const {
  Expr sum;
  for (int k = 0; k < length(axes); ++k) sum = (sum * extents[k]) + Expr::index(axes[k], extents[k]);
  return sum;
}

FlatAxis FlatAxis::joined_for(std::span<const Expr> exprs) const {
  FlatAxis joined = *this;
  for (int fast = length(axes) - 1, slow = fast - 1; slow >= 0; --slow) {
    const auto continues = [&](const Expr& expr) {
      const std::optional<Expr> stride = stride_along(expr, axes[fast]);
      return stride && stride_along(expr, axes[slow]) == *stride * joined.extents[fast];
    };
    if (std::ranges::all_of(exprs, continues)) {
      joined.extents[fast] = joined.extents[fast] * std::exchange(joined.extents[slow], 1);
    } else {
      fast = slow;
    }
  }
  return joined;
}

std::optional<Expr> FlatAxis::stride_in(const Expr& expr) const {
  if (axes.empty()) return 0;
  return is_single(joined_for({&expr, 1}), length(axes) - 1) ? stride_along(expr, axes.back()) : std::nullopt;
}

Point FlatAxis::at(const Point& point, Value position) const {
  return with_indices(point, *this, unravel(point, *this, position));
}

void for_each_part(const Piece& piece, int64_t size, const std::function<void(const Piece&, Value)>& body) {
  loop_at_least_once(like(piece.count, 0), piece.count, size, [&](Value skipped) {
    body({piece.begin + skipped, min(piece.count - skipped, size), std::gcd(piece.factor, size)}, skipped);
  });
}

void for_each_run(const Point& point, const FlatAxis& axis, const Piece& piece,
                  const std::function<void(const Run&)>& body) {
  const Value zero = like(piece.begin, 0);
  if (axis.axes.empty()) {
    body({point, {zero, like(zero, 1)}, zero});
    return;
  }
  const int last = length(axis.axes) - 1;
  const auto run_from = [&](Value skipped) {
    const std::vector<Value> indices = unravel(point, axis, piece.begin + skipped);
    Value count = piece.count - skipped;
    if (!is_single(axis, last)) count = min(count, point.indices().uniform(axis.extents[last]) - indices[last]);
    body({with_indices(point, axis, std::span(indices).first(last)),
          {indices[last], count, std::gcd(piece.factor, known_factor(axis.extents[last]))},
          skipped});
    return skipped + count;
  };
  if (is_single(axis, last)) {
    run_from(zero);
    return;
  }
  const Variable done = zero.builder->variable(zero);
  zero.builder->repeat([&] {
    done.set(run_from(done.get()));
    return done.get() < piece.count;
  });
}

void for_each_step(const Piece& indices, int registers, const std::function<void(const Step&, Value)>& body) {
  const int native = indices.begin.builder->processor().lanes(DType::f32);
  const int widest = registers * native;
  const auto width = static_cast<int>(indices.factor % native == 0 ? std::gcd(indices.factor, widest) : widest);
  const Expr any_multiple = Expr::size(0) * indices.factor;
  vector_loop({like(indices.count, 0), indices.count}, any_multiple, width, native, Repeats::forbidden, [&](Step step) {
    const Value skipped = std::exchange(step.first, indices.begin + step.first);
    step.alignment = std::gcd(step.alignment, indices.factor);
    body(step, skipped);
  });
}

void for_each_step(const Point& point, const Rectangle& rectangle, int registers,
                   const std::function<void(Point&, Value, Value)>& body) {
  const std::vector<int>& row_axes = rectangle.row_axis.axes;
  const std::vector<int>& column_axes = rectangle.column_axis.axes;
  const auto along_row = [&](Point in_row, Value row, const Run& columns) {
    in_row.run(rectangle.hoistable);
    if (column_axes.empty()) {
      body(in_row, row, columns.skipped);
      return;
    }
    for_each_step(columns.indices, registers, [&](const Step& step, Value skipped) {
      Point inside = in_row.across(column_axes.back(), step);
      body(inside, row, columns.skipped + skipped);
    });
  };
  for_each_run(point, rectangle.column_axis, rectangle.columns, [&](const Run& columns) {
    for_each_run(columns.outside, rectangle.row_axis, rectangle.rows, [&](const Run& rows) {
      loop_at_least_once(like(rows.skipped, 0), rows.indices.count, 1, [&](Value k) {
        along_row(row_axes.empty() ? rows.outside : rows.outside.at(row_axes.back(), rows.indices.begin + k),
                  rows.skipped + k, columns);
      });
    });
  });
}

}  // namespace ferrite::cpu
