#include "lowering/table.h"
#include "lowering/windows.h"
#include "support/ranges.h"
#include "symbolic/division.h"

namespace ferrite {
namespace {

/// The windows over the last two dimensions of an image, from (size, dilation, padding, stride) at argument `first`.
std::vector<WindowAxis> image_axes(const Call& call, const Shape& image, int first) {
  return mapped(sequence(0, 2), [&](int k) {
    const auto entry = [&](int offset) { return call.integers(first + offset).at(k); };
    const int d = length(image) - 2 + k;
    WindowAxis axis{d, image[d], 0, false, entry(0), entry(3), entry(2), entry(1)};
    axis.outputs = (axis.inputs + axis.padding - axis.end(0)) / axis.stride + 1;
    return axis;
  });
}

Tensor image_to_columns(const Call& call) {
  const Tensor image = call.tensor(0);
  const std::vector<WindowAxis> axes = image_axes(call, image.sizes(), 1);
  const int channel = image.rank() - 3;
  Shape sizes = image.sizes();
  sizes.resize(channel + 1);
  sizes.insert(sizes.end(), {axes[0].size, axes[1].size, axes[0].outputs, axes[1].outputs});
  const Index all = identity_index(sizes);
  Index at(all.begin(), all.begin() + channel + 1);
  std::vector<Expr> guards;
  for (int k = 0; k < 2; ++k) {
    at.push_back(axes[k].begin(all[channel + 3 + k]) + all[channel + 1 + k] * axes[k].dilation);
    guards.insert(guards.end(), {at.back(), axes[k].inputs - at.back() - 1});
  }
  return reshape(overlay(image, at, guards, broadcast(scalar_like(image, {Expr(0)}), sizes)), call.result().sizes);
}

/// Which element of its block the tap's own element is. With a dilation, the tap gets a guard for the gaps.
Expr place_in_block(Tap& tap, const WindowAxis& axis) {
  const Expr distance = tap.own[axis.dimension] - axis.begin(tap.source[axis.dimension]);
  tap.guards.push_back(-(distance % axis.dilation));
  return distance / axis.dilation;
}

Tensor columns_to_image(const Call& call) {
  const Tensor columns = call.floating(0);
  const std::vector<WindowAxis> axes = image_axes(call, call.result().sizes, 2);
  const int channel = call.result().rank() - 3;
  return sum_outputs(call.result().sizes, axes, [&](Tap tap) {
    for (const WindowAxis& axis : axes)
      tap.source[channel] = tap.source[channel] * axis.size + place_in_block(tap, axis);
    tap.source[channel + 1] = tap.source[channel + 1] * axes[1].outputs + tap.source[channel + 2];
    tap.source.pop_back();
    return tap.read(columns, {0.0});
  });
}

Tensor unfold_backward(const Call& call) {
  const Tensor gradient = call.floating(0);
  const Shape& sizes = call.result().sizes;
  const int d = call.dimension(2, length(sizes));
  const WindowAxis axis{d, sizes[d], gradient.size(d), false, call.integer(3), call.integer(4)};
  return sum_outputs(sizes, {axis}, [&](Tap tap) {
    tap.source.push_back(place_in_block(tap, axis));
    return tap.read(gradient, {0.0});
  });
}

}  // namespace

void add_blocks(Table& table) {
  table.formula("im2col", image_to_columns);
  table.formula("col2im", columns_to_image);
  table.formula("unfold_backward", unfold_backward);
}

}  // namespace ferrite
