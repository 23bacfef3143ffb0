#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cuda/schedule.h"
#include "kernel/kernel.h"

namespace ferrite::cuda {

/// A point exists only where `slack` is not negative. Elsewhere its coordinates along `axes` are out of range.
struct Guard {
  Expr slack;
  uint64_t axes;
};

/// A point of the kernel that each thread runs, with coordinates over the layout's variables.
struct Point {
  Index coordinates;
  std::vector<Guard> guards;
  int owner = 0;  // for an element of a reduction, the place of its outer point in `Layout::outer`
};

/// A schedule, spelt out. Because coordinates are symbolic, the simplifier finds which points of a thread are
/// neighbours in memory and which share a value, for every kind of schedule alike.
struct Layout {
  /// The numbers of `blockIdx.x`, `threadIdx.x` and the loop counter as indices, clear of the kernel's own.
  enum BuiltIn : uint16_t { kBlock = 10000, kThread, kStep, kFirstVariable };
  /// Index `kFirstVariable + k` is `variables[k]`.
  struct Variable {
    std::string name;
    Expr value;
  };
  std::vector<Variable> variables;

  /// The thread's outer points.
  std::vector<Point> outer;
  /// The elements of those in one step of a sweep.
  std::vector<Point> elements;
  /// What no whole vector covers: outer points in a flat schedule, and elements in a peeled one.
  std::vector<Point> leftovers;
  /// If prefetched: elements of the thread's rows, so spaced that all threads together touch every sector.
  std::vector<Point> samples;

  /// Of a sweep, or over the rows of a part. In a sweep, fewer for the threads that the last step would leave idle.
  Expr steps = 1;
  /// The thread's number among those that share its outer points.
  Expr rank = 0;
  /// If the kernel folds: the offset of the block's part, and the thread's number among those that share its columns.
  Expr part_start;
  Expr rank_in_part;

  /// If staged: the offset of the block's first element in a dense output, and how many it has there.
  Expr staged_start;
  Expr staged_count;
};

Layout lay_out(const Kernel& kernel, const Schedule& schedule);
/// `points` as they will be in the next step.
std::vector<Point> in_next_step(std::vector<Point> points);
Expr count_blocks(const Kernel& kernel, const Schedule& schedule);

/// The coordinates of point `lane` of vector number `vector`, when the points of `extents` form one line.
Index locate(const Shape& extents, const Expr& vector, int width, int lane);

/// The offset, over the outer axes, of each row of the first access whose rows are dense. Peeling aligns that access.
std::optional<Expr> find_row_start(const Kernel& kernel);

/// The buffers that one store fills in the order of the kernel's points.
std::vector<int> find_dense_outputs(const Kernel& kernel);

}  // namespace ferrite::cuda
