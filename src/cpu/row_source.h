#pragma once
#include <functional>

#include "cpu/microkernel.h"
#include "cpu/packing.h"
#include "cpu/tiling.h"

namespace ferrite::cpu {

/// Gives the microkernel the rows' factor: from where it lies, or packed a group at a time.
class RowSource {
 public:
  /// Emits code that must run ahead of all the rest.
  RowSource(Workspace& workspace, const Point& entry, const Kernel& kernel, const Tiling& tiling);

  void prepare(const Point& point, const Piece& group, const Piece& depth) const;

  /// Calls `body` on each run of `depth`, for `height` rows from `row` of the prepared group on.
  void for_each_run(const Point& point, const Piece& group, Value row, int height, const Piece& depth,
                    const std::function<void(const RowRun&)>& body) const;

 private:
  [[nodiscard]] Pointer start_in_place(Point point) const;

  const Kernel* kernel_;
  const Tiling* tiling_;
  const Factor* factor_;
  Packer packer_;
  /// Where the rows are read in place, its first row holds the zeros of their padding.
  Matrix packed_;
};

}  // namespace ferrite::cpu
