#include <limits>

#include "lowering/table.h"
#include "support/ranges.h"
#include "symbolic/division.h"

namespace ferrite {
namespace {

Tensor float_input(const Call& call, int k) {
  only_if(is_float(call.type(k).dtype));
  return widened(call.tensor(k));
}

/// An optional weight, bias or statistic, ready to be combined with `x`.
std::optional<Tensor> parameter(const Call& call, int k, const Tensor& x, const Shape& sizes) {
  if (!call.is_given(k)) return std::nullopt;
  return reshape(call.as(k, x.dtype()), sizes);
}

Tensor statistic(const Call& call, int k, const Tensor& x, const Shape& sizes) {
  return reshape(call.as(k, x.dtype()), sizes);
}

Tensor affine(const Tensor& x, const std::optional<Tensor>& weight, const std::optional<Tensor>& bias = {}) {
  if (weight && bias) return fma(x, *weight, *bias);
  if (weight) return x * *weight;
  return bias ? x + *bias : x;
}

struct Normalized {
  Tensor x;
  Tensor mean;
  Tensor reciprocal_deviation;
};

/// The variance is taken around the mean, in a second sweep, so that a large mean costs no accuracy.
Normalized normalize(const Tensor& x, const std::vector<int>& along, double epsilon) {
  const Tensor centre = mean(x, along);
  const Tensor centred = x - centre;
  const Tensor reciprocal_deviation = rsqrt(mean(square(centred), along) + epsilon);
  return {centred * reciprocal_deviation, centre, reciprocal_deviation};
}

/// The last dimensions of `x`, which layer and RMS norms work along.
struct Trailing {
  Trailing(const Call& call, int k, const Tensor& x)
      : leading(sequence(0, x.rank() - length(call.exprs(k)))),
        along(sequence(length(leading), x.rank())),
        parameter_sizes(permuted(x.sizes(), along)),
        statistic_sizes(permuted(x.sizes(), leading)) {
    statistic_sizes.resize(x.rank(), 1);
  }

  std::vector<int> leading;
  std::vector<int> along;
  Shape parameter_sizes;
  Shape statistic_sizes;
};

Results layer_norm(const Call& call) {
  const Tensor x = float_input(call, 0);
  const Trailing shape(call, 1, x);
  const Normalized n = normalize(x, shape.along, call.real(4));
  const std::optional<Tensor> weight = parameter(call, 2, x, shape.parameter_sizes);
  return {affine(n.x, weight, parameter(call, 3, x, shape.parameter_sizes)), n.mean, n.reciprocal_deviation};
}

Results layer_norm_backward(const Call& call) {
  const Tensor gradient = float_input(call, 0);
  const Tensor x = float_input(call, 1);
  const Trailing shape(call, 2, x);
  const Tensor centred = x - statistic(call, 3, x, shape.statistic_sizes);
  const Tensor reciprocal_deviation = statistic(call, 4, x, shape.statistic_sizes);
  const Tensor normalized = centred * reciprocal_deviation;
  const Tensor weighted = affine(gradient, parameter(call, 5, x, shape.parameter_sizes));
  const Tensor shift = mean(weighted, shape.along);
  const Tensor slope = mean(weighted * normalized, shape.along);
  return {(weighted - fma(normalized, slope, shift)) * reciprocal_deviation, sum(gradient * normalized, shape.leading),
          sum(gradient, shape.leading)};
}

Results rms_norm(const Call& call) {
  const Tensor x = float_input(call, 0);
  const Trailing shape(call, 1, x);
  const double machine_epsilon =
      x.dtype() == DType::f64 ? std::numeric_limits<double>::epsilon() : std::numeric_limits<float>::epsilon();
  const Tensor reciprocal_rms =
      rsqrt(mean(square(x), shape.along) + (call.is_given(3) ? call.real(3) : machine_epsilon));
  const Tensor normalized = x * reciprocal_rms;
  return {affine(normalized, parameter(call, 2, x, shape.parameter_sizes)), reciprocal_rms};
}

Results rms_norm_backward(const Call& call) {
  const Tensor gradient = float_input(call, 0);
  const Tensor x = float_input(call, 1);
  const Trailing shape(call, 2, x);
  const Tensor reciprocal_rms = statistic(call, 3, x, shape.statistic_sizes);
  const Tensor normalized = x * reciprocal_rms;
  const Tensor weighted = affine(gradient, parameter(call, 4, x, shape.parameter_sizes));
  const Tensor slope = mean(weighted * normalized, shape.along);
  return {(weighted - normalized * slope) * reciprocal_rms, sum(gradient * normalized, shape.leading)};
}

/// A group norm works on [batch, group, channel in the group, position]. Its arguments are (N, C, HxW, groups).
struct Grouped {
  Grouped(const Call& call, int first)
      : sizes{call.expr(first), call.expr(first + 3), call.expr(first + 1) / call.expr(first + 3),
              call.expr(first + 2)},
        parameter_sizes{sizes[1], sizes[2], 1},
        statistic_sizes{sizes[0], sizes[1], 1, 1} {}

  Shape sizes;
  Shape parameter_sizes;
  Shape statistic_sizes;
};

Results group_norm(const Call& call) {
  const Grouped shape(call, 3);
  const Tensor x = reshape(float_input(call, 0), shape.sizes);
  const Normalized n = normalize(x, {2, 3}, call.real(7));
  const std::optional<Tensor> weight = parameter(call, 1, x, shape.parameter_sizes);
  const Tensor y = affine(n.x, weight, parameter(call, 2, x, shape.parameter_sizes));
  return {reshape(y, call.result().sizes), n.mean, n.reciprocal_deviation};
}

Results group_norm_backward(const Call& call) {
  const Grouped shape(call, 5);
  const Tensor gradient = reshape(float_input(call, 0), shape.sizes);
  const Tensor x = reshape(float_input(call, 1), shape.sizes);
  const Tensor centred = x - statistic(call, 2, x, shape.statistic_sizes);
  const Tensor reciprocal_deviation = statistic(call, 3, x, shape.statistic_sizes);
  const Tensor normalized = centred * reciprocal_deviation;
  const std::optional<Tensor> weight = parameter(call, 4, x, shape.parameter_sizes);
  // All three gradients follow from two sums per channel.
  const Tensor plain = sum(gradient, {3});
  const Tensor correlated = sum(gradient * normalized, {3});
  const Argument count = count_over(x, {2, 3});
  const Tensor shift = sum(affine(plain, weight), {2}) / count;
  const Tensor slope = sum(affine(correlated, weight), {2}) / count;
  const Tensor weighted = affine(gradient, weight);
  const Tensor of_input = (weighted - fma(normalized, slope, shift)) * reciprocal_deviation;
  return {reshape(of_input, call.type(1).sizes), sum(correlated, {0}), sum(plain, {0})};
}

Results batch_norm_with_running_statistics(const Call& call) {
  const Tensor x = float_input(call, 0);
  Shape channels(x.rank() - 1, 1);
  channels.at(0) = x.size(1);
  const Tensor centre = statistic(call, 3, x, channels);
  const Tensor reciprocal_deviation = rsqrt(statistic(call, 4, x, channels) + call.real(6));
  const Tensor scale = affine(reciprocal_deviation, parameter(call, 1, x, channels));
  const Tensor y = affine(x - centre, scale, parameter(call, 2, x, channels));
  // The saved statistics are empty on the CPU.
  const auto saved = [&](int k, const Tensor& value) {
    return product(call.result(k).sizes) == 0 ? constant(call.builder(), call.result(k), {Expr(0)}) : value;
  };
  return {y, saved(1, centre), saved(2, reciprocal_deviation)};
}

}  // namespace

void add_norms(Table& table) {
  table.formulas("native_layer_norm", layer_norm);
  table.formulas("native_layer_norm_backward", layer_norm_backward);
  table.formulas("_fused_rms_norm", rms_norm);
  table.formulas("_fused_rms_norm_backward", rms_norm_backward);
  table.formulas("native_group_norm", group_norm);
  table.formulas("native_group_norm_backward", group_norm_backward);
  table.formulas("_native_batch_norm_legit_no_training", batch_norm_with_running_statistics);
}

}  // namespace ferrite
