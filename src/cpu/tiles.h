#pragma once
#include <cstdint>
#include <vector>

#include "cpu/builder.h"
#include "cpu/plan.h"
#include "cpu/point.h"
#include "cpu/vector_loop.h"

namespace ferrite::cpu {

/// The stack memory around the last two loops of a pointwise kernel, which run over rows and then columns.
///
/// A transposed access goes through a tile of its own, so the loops see only contiguous accesses and their body is not
/// unrolled. A value that is the same in every row is computed once, into a table.
class Tiles {
 public:
  /// Transposes the loads into their tiles, and fills the tables. `point` is just outside the two loops.
  Tiles(Builder& builder, const Kernel& kernel, const Plan& plan, const Point& point, Range rows, Range columns);

  /// Before and after the body of a step.
  void read(Point& point, Value row, const Step& step) const;
  void write(const Point& point, Value row, const Step& step) const;

  /// Transposes the stores out of their tiles.
  void flush() const;

 private:
  struct Tile {
    int statement;
    Pointer memory;
    // Of a transposed access: its first element in the buffer, and its stride along the columns.
    Pointer corner;
    Value stride;
  };

  [[nodiscard]] Pointer place(const Tile& tile, Value row, const Step& step) const;
  void fill_tables(const Plan& plan, const Point& point);

  Builder* builder_;
  const Kernel* kernel_;
  Range rows_;
  Range columns_;
  int64_t pitch_;
  std::vector<Tile> loads_;
  std::vector<Tile> stores_;
  std::vector<Tile> tables_;
};

}  // namespace ferrite::cpu
