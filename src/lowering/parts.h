#pragma once
#include "lowering/call.h"

/// The parts of a tensor that views show and that patches replace. Each takes the sizes of the whole and of the part,
/// and the position of the first argument that describes the part.
namespace ferrite {

/// (dimension, start, end, step), or (dimension, index) for a part that lacks the dimension.
struct Slice {
  static Slice of_range(const Call& call, const Shape& whole, int first);
  static Slice of_index(const Call& call, const Shape& whole, int first);

  /// Those of the part's elements, in the whole.
  [[nodiscard]] Index coordinates(const Shape& part) const;
  [[nodiscard]] Tensor placed(const Tensor& part, const Tensor& whole) const;

  int dimension;
  Expr start;
  Expr step = 1;
  bool drops_dimension = false;
};

/// (offset, first dimension, second dimension)
struct Diagonal {
  static Diagonal of(const Call& call, const Shape& whole, int first);

  [[nodiscard]] Index coordinates(const Shape& part) const;
  [[nodiscard]] Tensor placed(const Tensor& part, const Tensor& whole) const;

  int64_t offset;
  int rows;
  int columns;
};

}  // namespace ferrite
