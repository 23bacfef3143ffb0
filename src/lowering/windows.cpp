#include "lowering/windows.h"

#include "support/ranges.h"
#include "symbolic/division.h"

namespace ferrite {
namespace {

/// Up to this many taps are unrolled, and fuse with their neighbours. More make a reduction.
constexpr int64_t kMostUnrolledTaps = 27;

/// Sets the tap's source along `axis`, and guards it, for the given step into the window.
using Aim = std::function<void(Tap& tap, const WindowAxis& axis, const Expr& step)>;

Tensor fold(ScalarOp function, const Shape& sizes, const std::vector<WindowAxis>& axes, const Shape& window,
            const Aim& aim, const TapFormula& formula) {
  const auto at = [&](const Shape& domain, std::span<const Expr> steps) {
    Tap tap{domain, identity_index(sizes), identity_index(sizes)};
    for (int k = 0; k < length(axes); ++k) aim(tap, axes[k], steps[k]);
    return formula(tap);
  };
  const Expr count = product(window);
  if (count.is_constant() && count.constant() <= kMostUnrolledTaps) {
    Tensor total = at(sizes, unravel(0, window));
    for (int64_t tap = 1; tap < count.constant(); ++tap)
      total = map(function, {total, at(sizes, unravel(tap, window))});
    return total;
  }
  Shape domain = sizes;
  domain.insert(domain.end(), window.begin(), window.end());
  const Index all = identity_index(domain);
  return reshape(
      reduce(function, at(domain, std::span(all).subspan(sizes.size())), sequence(length(sizes), length(all))), sizes);
}

/// The most of `many` evenly spread intervals that one of `few` meets.
Expr most_met(const Expr& many, const Expr& few) {
  return exact_quotient(many, few).value_or(exact_quotient(few, many) ? Expr(1) : many / few + 2);
}

}  // namespace

Expr WindowAxis::begin(const Expr& output) const {
  return is_adaptive ? output * inputs / outputs : output * stride - padding;
}

Expr WindowAxis::end(const Expr& output) const {
  return is_adaptive ? ceil_div((output + 1) * inputs, outputs) : begin(output) + (((size - 1) * dilation) + 1);
}

Tensor Tap::read(const Tensor& x, const Argument& outside) const {
  return overlay(x, source, guards, broadcast(scalar_like(x, outside), sizes));
}

Tensor fold_inputs(ScalarOp function, const Shape& outputs, const std::vector<WindowAxis>& axes,
                   const TapFormula& formula) {
  const Shape window = mapped(
      axes, [](const WindowAxis& axis) { return axis.is_adaptive ? most_met(axis.inputs, axis.outputs) : axis.size; });
  const auto aim = [](Tap& tap, const WindowAxis& axis, const Expr& step) {
    const Expr& output = tap.own[axis.dimension];
    const Expr input = tap.source[axis.dimension] = axis.begin(output) + step * axis.dilation;
    tap.guards.insert(tap.guards.end(), {input, (axis.is_adaptive ? axis.end(output) : axis.inputs) - input - 1});
  };
  return fold(function, outputs, axes, window, aim, formula);
}

Tensor sum_outputs(const Shape& inputs, const std::vector<WindowAxis>& axes, const TapFormula& formula) {
  const Shape window = mapped(axes, [](const WindowAxis& axis) {
    return axis.is_adaptive ? most_met(axis.outputs, axis.inputs) : ceil_div(axis.end(0) - axis.begin(0), axis.stride);
  });
  const auto aim = [](Tap& tap, const WindowAxis& axis, const Expr& step) {
    const Expr& input = tap.own[axis.dimension];
    const Expr output = tap.source[axis.dimension] =
        axis.is_adaptive ? input * axis.outputs / axis.inputs + step : (input + axis.padding) / axis.stride - step;
    tap.guards.insert(tap.guards.end(),
                      {output, axis.outputs - output - 1, input - axis.begin(output), axis.end(output) - input - 1});
  };
  return fold(ScalarOp::add, inputs, axes, window, aim, formula);
}

}  // namespace ferrite
