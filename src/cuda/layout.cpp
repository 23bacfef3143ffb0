#include "cuda/layout.h"

#include <utility>

#include "support/ranges.h"
#include "symbolic/division.h"

namespace ferrite::cuda {
namespace {

/// Axes for which a guard matters. Past the end of a line only the slowest coordinate leaves its range, since the
/// others wrap around; a value that does not depend on it, such as a bias, is then shared by all units.
uint64_t slowest_axis(const Shape& extents) {
  for (int axis = 0; axis < length(extents); ++axis) {
    if (extents[axis] != 1) return uint64_t{1} << static_cast<unsigned>(axis);
  }
  return 0;
}

/// The outer axes counted in tiles, without the last.
Shape tile_rows(const Kernel& kernel, const Schedule& schedule) {
  Shape rows(kernel.outer.begin(), kernel.outer.end() - 1);
  rows[schedule.tile_axis] = rows[schedule.tile_axis] / schedule.tile_height;
  return rows;
}

Expr blocks_across_tiles(const Kernel& kernel, const Schedule& schedule) {
  return ceil_div(kernel.outer.back() / schedule.width, schedule.across);
}

class LayoutBuilder {
 public:
  LayoutBuilder(const Kernel& kernel, const Schedule& schedule)
      : kernel_(kernel),
        schedule_(schedule),
        down_(schedule.down()),
        blocks_(count_blocks(kernel, schedule)),
        block_(Expr::index(Layout::kBlock, blocks_)) {
    const Expr thread = Expr::index(Layout::kThread, schedule.threads);
    x_ = define("x", thread % schedule.across, schedule.across);
    y_ = define("y", thread / schedule.across, down_);
  }

  Layout build() && {
    switch (schedule_.kind) {
      case Schedule::Kind::flat:
        flat();
        break;
      case Schedule::Kind::tiles:
        tiles();
        break;
      case Schedule::Kind::rows:
        rows();
        break;
      case Schedule::Kind::columns:
        columns();
        break;
    }
    return std::move(layout_);
  }

 private:
  Expr define(std::string name, const Expr& value, const Expr& extent) {
    if (value.is_constant()) return value;
    if (extent == 1) return 0;
    layout_.variables.push_back({.name = std::move(name), .value = value});
    return Expr::index(Layout::kFirstVariable + length(layout_.variables) - 1, extent);
  }

  void add_outer_vector(std::vector<Point>& points, const Expr& vector, int width) const {
    const Guard guard{.slack = (product(kernel_.outer) / width) - 1 - vector, .axes = slowest_axis(kernel_.outer)};
    for (int lane = 0; lane < width; ++lane) {
      points.push_back({.coordinates = locate(kernel_.outer, vector, width, lane), .guards = {guard}});
    }
  }

  void add_element(std::vector<Point>& points, int owner, const Index& coordinates, const Expr& slack) const {
    Point point = layout_.outer[owner];
    point.owner = owner;
    point.coordinates.insert(point.coordinates.end(), coordinates.begin(), coordinates.end());
    point.guards.push_back({.slack = slack, .axes = ~uint64_t{0} << kernel_.outer.size()});
    points.push_back(std::move(point));
  }

  /// The numbers of this thread's vectors in one step, when `sharers` threads take turns at `count` of them.
  std::vector<Expr> inner_vectors(const Expr& rank, int sharers, const Expr& count) {
    const int per_step = sharers * schedule_.units;
    layout_.rank = rank;
    Expr first = rank;
    if (schedule_.looped) {
      // A scan needs all threads of the row in each step.
      layout_.steps = ceil_div(kernel_.is_ordered() ? count : count - rank, per_step);
      first = first + (Expr::index(Layout::kStep, ceil_div(count, per_step)) * per_step);
    }
    return mapped(sequence(0, schedule_.units), [&](int unit) { return first + (int64_t{unit} * sharers); });
  }

  void flat() {
    for (int unit = 0; unit < schedule_.units; ++unit) {
      add_outer_vector(layout_.outer, (((block_ * schedule_.units) + unit) * schedule_.threads) + x_, schedule_.width);
    }
    const Expr count = product(kernel_.outer);
    const Expr covered = count / schedule_.width * schedule_.width;
    if (covered != count) add_outer_vector(layout_.leftovers, covered + x_, 1);
  }

  void tiles() {
    const Shape rows = tile_rows(kernel_, schedule_);
    const Expr per_row = blocks_across_tiles(kernel_, schedule_);
    const Expr column = (define("block_x", block_ % per_row, per_row) * schedule_.across) + x_;
    const Expr block_y = define("block_y", block_ / per_row, blocks_);
    const Guard in_row{.slack = (kernel_.outer.back() / schedule_.width) - 1 - column,
                       .axes = uint64_t{1} << rows.size()};
    for (int unit = 0; unit < schedule_.units; ++unit) {
      const Expr row = (((block_y * schedule_.units) + unit) * down_) + y_;
      const Guard in_column{.slack = product(rows) - 1 - row, .axes = ~in_row.axes};
      const Index corner = unravel(row, rows);
      for (int up = 0; up < schedule_.tile_height; ++up) {
        for (int lane = 0; lane < schedule_.width; ++lane) {
          Index coordinates = corner;
          coordinates[schedule_.tile_axis] = (corner[schedule_.tile_axis] * schedule_.tile_height) + up;
          coordinates.push_back((column * schedule_.width) + lane);
          layout_.outer.push_back({.coordinates = std::move(coordinates), .guards = {in_column, in_row}});
        }
      }
    }
  }

  void rows() {
    if (kernel_.parts > 0) {
      add_rows_of_part();
    } else {
      add_rows_of_block();
    }
    const int sharers = schedule_.across * schedule_.cluster;
    const Expr rank =
        schedule_.cluster == 1 ? x_ : define("rank", (block_ % schedule_.cluster * schedule_.across) + x_, sharers);
    const std::vector<Expr> vectors = inner_vectors(rank, sharers, product(kernel_.inner) / schedule_.width);
    for (int owner = 0; owner < schedule_.rows; ++owner) {
      if (schedule_.peeled) {
        add_peeled_row(owner, vectors, sharers);
      } else {
        add_row(owner, vectors);
      }
      if (schedule_.prefetched) add_samples(owner);
    }
  }

  void add_rows_of_block() {
    const int per_block = down_ * schedule_.rows;
    const Expr first = schedule_.cluster == 1
                           ? block_ * per_block
                           : define("cluster", block_ / schedule_.cluster, blocks_ / schedule_.cluster) * per_block;
    for (int k = 0; k < schedule_.rows; ++k) add_outer_vector(layout_.outer, first + (int64_t{k} * down_) + y_, 1);
    if (!schedule_.staged) return;
    layout_.staged_start = first * product(kernel_.inner);
    layout_.staged_count = min(product(kernel_.outer) - first, per_block) * product(kernel_.inner);
  }

  void add_rows_of_part() {
    const Expr count = product(kernel_.outer);
    const Expr run = ceil_div(count, kernel_.parts);
    const int per_step = down_ * schedule_.rows;
    layout_.steps = ceil_div(run, per_step);
    layout_.part_start = block_ * product(kernel_.inner);
    layout_.rank_in_part = y_;
    const Expr start = define("start", block_ * run, (run * kernel_.parts) + 1);
    const Expr end = define("end", min(start + run, count), count + 1);
    const Expr first = start + (Expr::index(Layout::kStep, layout_.steps) * per_step) + y_;
    for (int k = 0; k < schedule_.rows; ++k) {
      const Expr row = first + (int64_t{k} * down_);
      layout_.outer.push_back({.coordinates = unravel(row, kernel_.outer),
                               .guards = {{.slack = end - 1 - row, .axes = slowest_axis(kernel_.outer)}}});
    }
  }

  void add_row(int owner, const std::vector<Expr>& vectors) {
    const int width = schedule_.width;
    const Expr count = product(kernel_.inner);
    for (const Expr& vector : vectors) {
      for (int lane = 0; lane < width; ++lane) {
        add_element(layout_.elements, owner, locate(kernel_.inner, vector, width, lane), (count / width) - 1 - vector);
      }
    }
  }

  void add_samples(int owner) {
    constexpr int64_t kSpacing = 8;
    const int64_t count = product(kernel_.inner).constant();
    for (int64_t first = 0; first < count; first += kSpacing * schedule_.across) {
      const Expr position = (x_ * kSpacing) + first;
      add_element(layout_.samples, owner, unravel(position, kernel_.inner), count - 1 - position);
    }
  }

  void add_peeled_row(int owner, const std::vector<Expr>& vectors, int sharers) {
    const int width = schedule_.width;
    const Expr count = product(kernel_.inner);
    const Expr start = substitute(find_row_start(kernel_).value_or(0), layout_.outer[owner].coordinates);
    // Written out rather than named, so that `start` cancels in the offsets and leaves a multiple of the width.
    const Expr head = (ceil_div(start, width) * width) - start;
    for (const Expr& vector : vectors) {
      const Expr first = head + (vector * width);
      for (int lane = 0; lane < width; ++lane) {
        add_element(layout_.elements, owner, unravel(first + lane, kernel_.inner), count - width - first);
      }
    }
    const Expr is_past_head = min(max(layout_.rank + 1 - head, 0), 1);
    const Expr covered = max(count - head, 0) / width * width;
    const Expr edge = define("edge" + std::to_string(owner), layout_.rank + (is_past_head * covered), count + sharers);
    add_element(layout_.leftovers, owner, unravel(edge, kernel_.inner), count - 1 - edge);
  }

  void columns() {
    add_outer_vector(layout_.outer, (block_ * schedule_.across) + x_, schedule_.width);
    const Expr count = product(kernel_.inner);
    for (const Expr& position : inner_vectors(y_, down_, count)) {
      const Index coordinates = unravel(position, kernel_.inner);
      for (int lane = 0; lane < schedule_.width; ++lane) {
        add_element(layout_.elements, lane, coordinates, count - 1 - position);
      }
    }
  }

  const Kernel& kernel_;
  const Schedule& schedule_;
  int down_;
  Expr blocks_;
  Expr block_;
  Expr x_;
  Expr y_;
  Layout layout_;
};

}  // namespace

Layout lay_out(const Kernel& kernel, const Schedule& schedule) { return LayoutBuilder(kernel, schedule).build(); }

std::vector<Point> in_next_step(std::vector<Point> points) {
  const auto advance = [](Expr& expr) {
    expr = substitute(expr, [](const Atom& symbol) {
      const bool is_step = symbol.is_index() && symbol.id == Layout::kStep;
      return is_step ? Expr(symbol) + 1 : Expr(symbol);
    });
  };
  for (Point& point : points) {
    std::ranges::for_each(point.coordinates, advance);
    for (Guard& guard : point.guards) advance(guard.slack);
  }
  return points;
}

Expr count_blocks(const Kernel& kernel, const Schedule& schedule) {
  const Expr count = product(kernel.outer);
  const int64_t down = schedule.down();
  switch (schedule.kind) {
    case Schedule::Kind::flat:
      return ceil_div(count, int64_t{schedule.threads} * schedule.units * schedule.width);
    case Schedule::Kind::tiles:
      return ceil_div(product(tile_rows(kernel, schedule)), down * schedule.units) *
             blocks_across_tiles(kernel, schedule);
    case Schedule::Kind::rows:
      return kernel.parts > 0 ? kernel.parts : ceil_div(count, down * schedule.rows) * schedule.cluster;
    case Schedule::Kind::columns:
      break;
  }
  return ceil_div(count, int64_t{schedule.across} * schedule.width);
}

Index locate(const Shape& extents, const Expr& vector, int width, int lane) {
  if (extents.empty() || known_factor(extents.back()) % width != 0) return unravel((vector * width) + lane, extents);
  Shape in_vectors = extents;
  in_vectors.back() = extents.back() / width;
  Index coordinates = unravel(vector, in_vectors);
  coordinates.back() = (coordinates.back() * width) + lane;
  return coordinates;
}

std::optional<Expr> find_row_start(const Kernel& kernel) {
  const Index axes = identity_index(kernel.axes());
  const Expr position = dot(std::span(axes).subspan(kernel.outer.size()), contiguous_strides(kernel.inner));
  std::optional<Expr> found;
  for (const Statement& statement : kernel.body) {
    if (statement.kind != Statement::Kind::load && statement.kind != Statement::Kind::store) continue;
    Expr start = statement.exprs[0] - position;
    bool is_dense = true;
    for_each_atom(start, [&](const Atom& atom) { is_dense &= !atom.is_index() || atom.id < length(kernel.outer); });
    // A weight that all rows share is dense too, but is not where the traffic is.
    if (is_dense && has_index(start)) return start;
    if (is_dense && !found) found = start;
  }
  return found;
}

std::vector<int> find_dense_outputs(const Kernel& kernel) {
  const Expr position = dot(identity_index(kernel.axes()), contiguous_strides(kernel.axes()));
  std::vector<int> stores(kernel.buffers.size());
  std::vector<int> dense;
  for (const Statement& statement : kernel.body) {
    if (statement.kind != Statement::Kind::store) continue;
    ++stores[statement.slot];
    if (statement.exprs[0] == position) dense.push_back(statement.slot);
  }
  std::erase_if(dense, [&](int slot) { return stores[slot] > 1; });
  return dense;
}

}  // namespace ferrite::cuda
