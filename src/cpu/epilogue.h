#pragma once
#include <utility>
#include <vector>

#include "cpu/product.h"
#include "cpu/workspace.h"

namespace ferrite::cpu {

/// Runs what follows a product's sum, on finished sums that wait in the workspace.
class Epilogue {
 public:
  Epilogue(Workspace& workspace, const Kernel& kernel, const Product& product, int64_t most_rows, int64_t most_columns);

  /// `sums` may be read up to the next multiple of 8 rows and columns.
  void run(const Point& point, const Matrix& sums, const Piece& rows, const Piece& columns) const;

 private:
  void prefetch(const Point& point) const;

  const Product* product_;
  /// The accesses that stream through a large matrix, each with its distance to the next group of rows.
  std::vector<std::pair<const Statement*, Expr>> streams_;
  Matrix transposed_;
};

}  // namespace ferrite::cpu
