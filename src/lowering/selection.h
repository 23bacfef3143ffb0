#pragma once
#include <optional>
#include <string>
#include <vector>

#include "lowering/call.h"

namespace ferrite {

/// Some elements of a tensor, laid out as a tensor of `sizes`. In `coordinates`, the indices after those of `sizes`
/// stand for `indices`, which must lie below `limits`.
struct Selection {
  Shape sizes;
  Index coordinates;
  std::vector<Tensor> indices;
  Shape limits;
  /// With this, a bad index is a plain error rather than an index error. `{0}` is the index, and `{1}` the limit.
  std::string complaint;
};

/// Counts negative indices from the end.
Tensor wrapped(const Tensor& index, const Expr& size);

/// `x` with `sizes`, for an operator whose fake kernel does not check that it has them, or with `broadcasts` that it
/// broadcasts to them. What cannot be seen now is checked by the kernel.
Tensor fitted(const Call& call, const Tensor& x, const Shape& sizes, bool broadcasts);

/// `x[a, :, b]` of argument 0. Negative indices count from the end.
Selection select_by_tensors(const Call& call, std::vector<std::optional<Tensor>> given);
/// `index_select` and `gather` in a tensor of `sizes`. Negative indices are out of range.
Selection select_slices(const Shape& sizes, int dimension, const Tensor& index);
Selection select_elements(const Shape& sizes, int dimension, const Tensor& index);

Tensor gather(const Tensor& x, const Selection& at);

/// Stores `source`, broadcast, at `at` in `target`, or combines it by `function` with what is there.
void write(const Call& call, const Tensor& target, const Selection& at, const Tensor& source,
           ScalarOp function = ScalarOp::cast);

/// Memory that holds argument 0 as `dtype`, and may be changed: its own if it may be overwritten.
Tensor writable(const Call& call, DType dtype);

}  // namespace ferrite
