#pragma once
#include "cpu/product.h"
#include "cpu/workspace.h"

namespace ferrite::cpu {

/// How many f32, or pairs of bf16, hold that many elements.
inline Value in_words(Value count, DType element) { return element == DType::f32 ? count : (count + 1) >> 1; }

/// Computes a part of a factor, into the workspace. Elements are f32, or bf16 in pairs along the depth, where a zero
/// completes the last pair. The part is never empty.
class Packer {
 public:
  Packer(Workspace& workspace, const Factor& factor, DType element, int64_t most_side, int64_t most_depth);

  /// With one row of `to` for each point of the side.
  void into_rows(const Point& point, const Piece& side, const Piece& depth, const Matrix& to) const;
  /// `to` is the first panel, with one row for each f32 or pair along the depth. The next starts `rows` further down.
  void into_panels(const Point& point, const Piece& side, const Piece& depth, const Matrix& to, int64_t rows) const;

 private:
  void compute(const Point& point, const Rectangle& rectangle, const Matrix& to) const;
  void deal_out(Value depth, Value columns, const Matrix& to, int64_t rows) const;

  const Factor* factor_;
  Matrix staged_;  // a few rows in the order of the factor's loads
};

}  // namespace ferrite::cpu
