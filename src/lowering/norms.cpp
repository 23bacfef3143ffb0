#include <limits>

#include "lowering/table.h"
#include "support/ranges.h"
#include "symbolic/division.h"

namespace ferrite {
namespace {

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

/// The variance is taken around the mean, in a second sweep, so that a large mean costs no accuracy.
struct Normalized {
  Normalized(const Tensor& x, const std::vector<int>& along, double epsilon)
      : mean(ferrite::mean(x, along)),
        centred(x - mean),
        variance(ferrite::mean(square(centred), along)),
        reciprocal_deviation(rsqrt(variance + epsilon)) {}

  /// For parameters that are the same along many elements: one scale and one shift serve them all. Folding the mean
  /// into the shift too would cancel where it is large.
  [[nodiscard]] Tensor by_channel(const std::optional<Tensor>& weight, const std::optional<Tensor>& bias) const {
    return affine(centred, affine(reciprocal_deviation, weight), bias);
  }

  Tensor mean;
  Tensor centred;
  Tensor variance;
  Tensor reciprocal_deviation;
};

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
  const Tensor x = call.float_tensor(0);
  const Trailing shape(call, 1, x);
  const Normalized n(x, shape.along, call.real(4));
  const Tensor normalized = n.centred * n.reciprocal_deviation;
  const std::optional<Tensor> weight = parameter(call, 2, x, shape.parameter_sizes);
  return {affine(normalized, weight, parameter(call, 3, x, shape.parameter_sizes)), n.mean, n.reciprocal_deviation};
}

Results layer_norm_backward(const Call& call) {
  const Tensor gradient = call.float_tensor(0);
  const Tensor x = call.float_tensor(1);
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
  const Tensor x = call.float_tensor(0);
  const Trailing shape(call, 1, x);
  const double machine_epsilon =
      x.dtype() == DType::f64 ? std::numeric_limits<double>::epsilon() : std::numeric_limits<float>::epsilon();
  const Tensor reciprocal_rms =
      rsqrt(mean(square(x), shape.along) + (call.is_given(3) ? call.real(3) : machine_epsilon));
  const Tensor normalized = x * reciprocal_rms;
  return {affine(normalized, parameter(call, 2, x, shape.parameter_sizes)), reciprocal_rms};
}

Results rms_norm_backward(const Call& call) {
  const Tensor gradient = call.float_tensor(0);
  const Tensor x = call.float_tensor(1);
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
  const Tensor x = reshape(call.float_tensor(0), shape.sizes);
  const Normalized n(x, {2, 3}, call.real(7));
  const std::optional<Tensor> weight = parameter(call, 1, x, shape.parameter_sizes);
  const Tensor y = n.by_channel(weight, parameter(call, 2, x, shape.parameter_sizes));
  return {reshape(y, call.result().sizes), n.mean, n.reciprocal_deviation};
}

Results group_norm_backward(const Call& call) {
  const Grouped shape(call, 5);
  const Tensor gradient = reshape(call.float_tensor(0), shape.sizes);
  const Tensor x = reshape(call.float_tensor(1), shape.sizes);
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

/// All dimensions of `x` but `kept`, and the sizes of what is the same along them.
struct AllBut {
  AllBut(const Tensor& x, int kept) : along(sequence(0, x.rank())), sizes(x.rank(), 1) {
    sizes.at(kept) = x.size(kept);
    std::erase(along, kept);
  }

  std::vector<int> along;
  Shape sizes;
};

Results batch_norm_with_running_statistics(const Call& call, double epsilon) {
  const Tensor x = call.float_tensor(0);
  const Shape channels = AllBut(x, 1).sizes;
  const Tensor centre = statistic(call, 3, x, channels);
  const Tensor reciprocal_deviation = rsqrt(statistic(call, 4, x, channels) + epsilon);
  const Tensor scale = affine(reciprocal_deviation, parameter(call, 1, x, channels));
  const Tensor y = affine(x - centre, scale, parameter(call, 2, x, channels));
  return {y, centre, reciprocal_deviation};
}

/// Arguments `first` and the next are the momentum and epsilon. The new running statistics are results too.
Results batch_norm_in_training(const Call& call, int first, bool has_running_statistics) {
  const Tensor x = call.float_tensor(0);
  const AllBut channels(x, 1);
  const Normalized n(x, channels.along, call.real(first + 1));
  const std::optional<Tensor> weight = parameter(call, 1, x, channels.sizes);
  Results results{n.by_channel(weight, parameter(call, 2, x, channels.sizes)), n.mean, n.reciprocal_deviation};
  if (!has_running_statistics) return results;
  const double momentum = call.real(first);
  const auto add_running = [&](int k, const Tensor& now) {
    results.emplace_back(fma(now, momentum, statistic(call, k, x, channels.sizes) * (1 - momentum)));
  };
  const Tensor count = scalar_like(x, count_over(x, channels.along));
  add_running(3, n.mean);
  add_running(4, n.variance * (count / (count - 1)));
  return results;
}

Results batch_norm_backward(const Call& call) {
  const Tensor gradient = call.float_tensor(0);
  const Tensor x = call.float_tensor(1);
  const AllBut channels(x, 1);
  const bool is_training = call.flag(7);
  const Tensor centred = x - statistic(call, is_training ? 5 : 3, x, channels.sizes);
  const Tensor reciprocal_deviation =
      is_training ? statistic(call, 6, x, channels.sizes) : rsqrt(statistic(call, 4, x, channels.sizes) + call.real(8));
  const Tensor of_bias = sum(gradient, channels.along);
  const Tensor of_weight = sum(gradient * centred, channels.along) * reciprocal_deviation;
  const Tensor scale = affine(reciprocal_deviation, parameter(call, 2, x, channels.sizes));
  if (!is_training) return {gradient * scale, of_weight, of_bias};
  const Argument count = count_over(x, channels.along);
  const Tensor slope = of_weight * reciprocal_deviation / count;
  return {(gradient - fma(centred, slope, of_bias / count)) * scale, of_weight, of_bias};
}

Results weight_norm(const Call& call) {
  const Tensor direction = call.float_tensor(0);
  const AllBut slices(direction, call.dimension(2, direction.rank()));
  const Tensor norm = sqrt(sum(square(direction), slices.along));
  return {direction * (statistic(call, 1, direction, slices.sizes) / norm), norm};
}

Results weight_norm_backward(const Call& call) {
  const Tensor gradient = call.float_tensor(0);
  const Tensor direction = call.float_tensor(1);
  const AllBut slices(direction, call.dimension(4, direction.rank()));
  const Tensor norm = statistic(call, 3, direction, slices.sizes);
  const Tensor of_magnitude = sum(gradient * direction, slices.along) / norm;
  const Tensor scale = statistic(call, 2, direction, slices.sizes) / norm;
  return {(gradient - direction * (of_magnitude / norm)) * scale, of_magnitude};
}

}  // namespace

void add_norms(Table& table) {
  table.formulas("native_layer_norm", layer_norm);
  table.formulas("native_layer_norm_backward", layer_norm_backward);
  table.formulas("_fused_rms_norm", rms_norm);
  table.formulas("_fused_rms_norm_backward", rms_norm_backward);
  table.formulas("native_group_norm", group_norm);
  table.formulas("native_group_norm_backward", group_norm_backward);
  table.formulas("_native_batch_norm_legit_no_training",
                 [](const Call& call) { return batch_norm_with_running_statistics(call, call.real(6)); });
  table.formulas("_native_batch_norm_legit_functional", [](const Call& call) {
    if (call.flag(5)) return batch_norm_in_training(call, 6, true);
    Results results = batch_norm_with_running_statistics(call, call.real(7));
    results.insert(results.end(), {call.tensor(3), call.tensor(4)});
    return results;
  });
  table.formulas("_native_batch_norm_legit.no_stats", [](const Call& call) {
    only_if(call.flag(3));
    return batch_norm_in_training(call, 4, false);
  });
  table.formulas("_batch_norm_with_update_functional", [](const Call& call) {
    only_if(product(call.result(3).sizes) == 0);  // cuDNN's reserve
    Results results = batch_norm_in_training(call, 5, true);
    results.insert(results.begin() + 3, call.zeros(3));
    return results;
  });
  table.formulas("native_batch_norm_backward batch_norm_backward", batch_norm_backward);
  table.formulas("_weight_norm_interface", weight_norm);
  table.formulas("_weight_norm_interface_backward", weight_norm_backward);
}

}  // namespace ferrite
