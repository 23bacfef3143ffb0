#pragma once
#include "symbolic/division.h"

namespace ferrite {

/// The layout in which a CPU's product takes its columns: panels of `width` columns, one after the other. Each holds
/// its rows in order, `interleaved` at a time, as an instruction that multiplies pairs needs them.
struct Panels {
  int width;
  int interleaved = 1;

  [[nodiscard]] Expr rows(const Expr& depth) const { return ceil_div(depth, interleaved) * interleaved; }
  [[nodiscard]] Expr offset(const Expr& row, const Expr& column, const Expr& depth) const {
    return (column / width * rows(depth) * width) + (row / interleaved * interleaved * width) +
           (column % width * interleaved) + (row % interleaved);
  }
};

}  // namespace ferrite
