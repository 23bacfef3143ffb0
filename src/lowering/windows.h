#pragma once
#include <functional>
#include <vector>

#include "lowering/call.h"

namespace ferrite {

/// The windows of a pooling along one dimension: of a fixed size and stride, or adapted to cover the input evenly.
struct WindowAxis {
  int dimension;
  Expr inputs;
  Expr outputs;
  bool is_adaptive = true;
  int64_t size = 1;
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;

  /// The inputs [begin, end) that an output's window spans, with its padding.
  [[nodiscard]] Expr begin(const Expr& output) const;
  [[nodiscard]] Expr end(const Expr& output) const;
};

/// One position in the window of each element of a tensor of `sizes`.
struct Tap {
  Shape sizes;
  Index own;     // the element's coordinates
  Index source;  // those of the position, which exists where no guard is negative
  std::vector<Expr> guards;

  /// The elements of `x` at the position, and `outside` where there is none.
  [[nodiscard]] Tensor read(const Tensor& x, const Argument& outside) const;
  /// `y`, which has one element for each window.
  [[nodiscard]] Tensor spread(const Tensor& y) const { return reindex(y, sizes, own); }
};

using TapFormula = std::function<Tensor(const Tap&)>;

/// For each output, `formula` at the inputs in its window, combined by `function`.
Tensor fold_inputs(ScalarOp function, const Shape& outputs, const std::vector<WindowAxis>& axes,
                   const TapFormula& formula);
/// For each input, the sum of `formula` at the outputs whose windows span it.
Tensor sum_outputs(const Shape& inputs, const std::vector<WindowAxis>& axes, const TapFormula& formula);

}  // namespace ferrite
