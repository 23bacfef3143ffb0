
#include <bit>
#include <cmath>
#include <ranges>

#include "lowering/selection.h"
#include "lowering/table.h"
#include "lowering/windows.h"
#include "support/format.h"
#include "support/ranges.h"
#include "symbolic/division.h"

namespace ferrite {
namespace {

enum class Filter : uint8_t { nearest, nearest_exact, linear, cubic };

/// One dimension of a resize. The scale is the user's factor, from which the size of the result was rounded.
struct Stretch {
  int dimension;
  Expr inputs;
  Expr outputs;
  std::optional<double> scale;

  /// A whole factor by which eager's float arithmetic is exact.
  [[nodiscard]] std::optional<int64_t> power_of_two() const {
    const Expr factor = exact_quotient(outputs, inputs).value_or(0);
    const bool is_exact = factor.is_constant() && std::has_single_bit(static_cast<uint64_t>(factor.constant())) &&
                          (!scale || *scale == static_cast<double>(factor.constant()));
    return is_exact ? std::optional(factor.constant()) : std::nullopt;
  }
};

/// The scales are the last arguments.
std::vector<Stretch> stretches(const Call& call, const Shape& inputs, const Shape& outputs) {
  return mapped(sequence(2, length(inputs)), [&](int d) {
    const int k = length(call.node().arguments) - length(inputs) + d;
    Stretch stretch{d, inputs[d], outputs[d]};
    if (!call.is_given(k) || call.real(k) <= 0) return stretch;
    stretch.scale = call.real(k);
    // Some of eager's kernels ignore the scale if the size stays or doubles, and which one runs depends on the layout.
    const double whole = std::floor(*stretch.scale);
    const Expr excess = stretch.outputs - stretch.inputs * std::llround(whole);
    only_if(whole == *stretch.scale || whole < 1 || whole > 2 || (excess.is_constant() && excess != 0));
    return stretch;
  });
}

/// The inputs for each output, computed in `dtype` as eager does.
Tensor input_step(const Call& call, const Stretch& stretch, DType dtype, bool aligns_corners) {
  const auto number = [&](const Argument& value) {
    return constant(call.builder(), {.dtype = dtype, .device = call.device()}, value);
  };
  if (stretch.scale && !aligns_corners) return number({1 / *stretch.scale});
  if (aligns_corners && stretch.outputs == 1) return number({0.0});
  const int corner = aligns_corners ? 1 : 0;
  const Tensor span = number({stretch.inputs - corner});
  return span / number({max(stretch.outputs - corner, 1)});
}

Tensor output_positions(const Call& call, const Stretch& stretch, DType dtype) {
  return cast(iota(call.builder(), call.device(), {stretch.outputs}, Expr::index(0, stretch.outputs)), dtype);
}

Tensor pick(const Tensor& x, const Stretch& stretch, const Tensor& position) {
  return gather(x, select_slices(x.sizes(), stretch.dimension, clamp(position, 0, Argument{stretch.inputs - 1})));
}

Tensor nearest(const Call& call, const Tensor& x, const Stretch& stretch, bool is_centred) {
  if (const std::optional<int64_t> factor = stretch.power_of_two()) {
    Shape sizes = x.sizes();
    sizes[stretch.dimension] = stretch.outputs;
    Index at = identity_index(sizes);
    at[stretch.dimension] = at[stretch.dimension] / *factor;
    return reindex(x, sizes, std::move(at));
  }
  only_if(x.dtype() != DType::f64);  // eager's kernels differ in their precision
  const Tensor step = input_step(call, stretch, DType::f32, false);
  const Tensor output = output_positions(call, stretch, DType::f32);
  return pick(x, stretch, cast((is_centred ? output + 0.5 : output) * step, DType::i64));
}

/// Keys' weights with a = -0.75, for the four inputs around a point that lies `t` past the second.
std::vector<Tensor> cubic_weights(const Tensor& t) {
  constexpr double kA = -0.75;
  const auto inner = [](const Tensor& d) { return fma(fma(d, kA + 2, -(kA + 3)) * d, d, 1); };
  const auto outer = [](const Tensor& d) { return fma(fma(fma(d, kA, -5 * kA), d, 8 * kA), d, -4 * kA); };
  return {outer(t + 1), inner(t), inner(1 - t), outer(2 - t)};
}

Tensor interpolated(const Call& call, const Tensor& x, const Stretch& stretch, bool is_cubic) {
  if (stretch.power_of_two() == 1) return x;
  const bool aligns_corners = call.flag(2);
  const Tensor step = input_step(call, stretch, x.dtype(), aligns_corners);
  const Tensor output = output_positions(call, stretch, x.dtype());
  Tensor point = aligns_corners ? output * step : fma(output + 0.5, step, -0.5);
  if (!is_cubic) point = maximum(point, 0);
  const Tensor below = minimum(floor(point), Argument{stretch.inputs - 1});
  const Tensor past = clamp(point - below, 0, 1);
  const std::vector<Tensor> weights = is_cubic ? cubic_weights(past) : std::vector{1 - past, past};

  Shape line(x.rank() - stretch.dimension, 1);
  line[0] = stretch.outputs;
  const Tensor first = cast(below, DType::i64) - (is_cubic ? 1 : 0);
  Tensor total = pick(x, stretch, first);
  total = total * reshape(weights[0], line);
  for (int k = 1; k < length(weights); ++k) {
    const Tensor neighbour = pick(x, stretch, first + k);
    total = fma(neighbour, reshape(weights[k], line), total);
  }
  return total;
}

Tensor resize(const Call& call, Filter filter) {
  const bool interpolates = filter >= Filter::linear;
  Tensor x = interpolates ? call.floating(0) : call.tensor(0);
  const std::vector<Stretch> all = stretches(call, x.sizes(), call.result().sizes);
  for (const Stretch& each : std::views::reverse(all)) {
    x = interpolates ? interpolated(call, x, each, filter == Filter::cubic)
                     : nearest(call, x, each, filter == Filter::nearest_exact);
  }
  return x;
}

Tensor nearest_backward(const Call& call) {
  const Tensor gradient = call.floating(0);
  const auto axes = mapped(stretches(call, call.result().sizes, gradient.sizes()), [](const Stretch& stretch) {
    only_if(stretch.power_of_two().has_value());
    return WindowAxis{stretch.dimension, stretch.outputs, stretch.inputs};
  });
  return fold_inputs(ScalarOp::add, call.result().sizes, axes,
                     [&](const Tap& tap) { return tap.read(gradient, {0.0}); });
}

}  // namespace

void add_resizing(Table& table) {
  const auto add = [&](std::string_view names, Filter filter) {
    table.formula(names, [=](const Call& call) { return resize(call, filter); });
  };
  for (const int rank : {1, 2, 3}) {
    add(format("upsample_nearest{}d", rank), Filter::nearest);
    add(format("_upsample_nearest_exact{}d", rank), Filter::nearest_exact);
    table.formula(format("upsample_nearest{0}d_backward _upsample_nearest_exact{0}d_backward", rank), nearest_backward);
  }
  add("upsample_linear1d upsample_bilinear2d upsample_trilinear3d", Filter::linear);
  add("upsample_bicubic2d", Filter::cubic);
}

}  // namespace ferrite
