#include <cstdint>
#include <utility>

#include "lowering/selection.h"
#include "lowering/table.h"
#include "support/format.h"
#include "support/ranges.h"

namespace ferrite {
namespace {

enum class Reduction : uint8_t { none, mean, sum };

Reduction reduction_in(const Call& call, int k) { return static_cast<Reduction>(call.integer(k)); }

Tensor sum_of_all(const Tensor& x) { return sum(x, sequence(0, x.rank())); }

/// The targets of a negative log-likelihood, with the scores' sizes but for one class.
struct Targets {
  int class_dimension;
  Tensor counted;  // not `ignore_index`
  Tensor classes;  // 0 where not counted
  Tensor weights;  // 0 where not counted
  Reduction reduction;
};

/// Both directions take (scores, target, weight, reduction, ignore_index), from argument `first` on.
Targets read_targets(const Call& call, int first) {
  const Type& scores = call.type(first);
  only_if(is_float(scores.dtype));
  const int class_dimension = scores.rank() == 1 ? 0 : 1;
  Shape sizes = scores.sizes;
  const Expr class_count = std::exchange(sizes.at(class_dimension), 1);
  const Tensor target = reshape(call.as(first + 1, DType::i64), sizes);
  const Tensor counted = unequal(target, call.number(first + 4));
  const Tensor classes = where(counted, target, 0);
  Tensor weights = cast(counted, compute_type(scores.dtype));
  if (call.is_given(first + 2)) {
    const Tensor table = reshape(call.as(first + 2, weights.dtype()), {class_count});
    weights = where(counted, gather(table, select_slices({class_count}, 0, classes)), 0);
  }
  return {class_dimension, counted, classes, weights, reduction_in(call, first + 3)};
}

Results nll_loss(const Call& call) {
  const Targets targets = read_targets(call, 0);
  const Tensor scores = call.tensor(0);
  Selection at = select_elements(scores.sizes(), targets.class_dimension, targets.classes);
  at.complaint.clear();
  const Tensor picked = widened(gather(scores, at));
  const Tensor losses = where(targets.counted, -picked * targets.weights, 0);
  if (targets.reduction == Reduction::none && scores.rank() > 1) return {losses, call.zeros(1)};
  const Tensor total = sum_of_all(losses);
  const Tensor total_weight = sum_of_all(targets.weights);
  return {targets.reduction == Reduction::mean ? total / total_weight : total, total_weight};
}

Tensor nll_loss_backward(const Call& call) {
  const Targets targets = read_targets(call, 1);
  Tensor gradient = call.promoted(0);
  if (targets.reduction == Reduction::none) gradient = reshape(gradient, targets.classes.sizes());
  if (targets.reduction == Reduction::mean) gradient = gradient / call.promoted(6);
  const Tensor of_target = where(targets.counted, -gradient * targets.weights, 0);
  return where(equal(coordinate(call.tensor(1), targets.class_dimension), targets.classes),
               cast(of_target, call.result().dtype), 0);
}

/// A loss of each element, or its slope, given the input, the target, and the position of the argument after those.
using Elementwise = Tensor (*)(const Call& call, const Tensor& x, const Tensor& target, int next);

/// Forward takes (input, target, ...), with the reduction in argument `reduction`. Backward takes the gradient first.
void add_loss(Table& table, const std::string& name, int reduction, Elementwise loss, Elementwise slope) {
  table.formula(name, [=](const Call& call) {
    const Tensor x = call.floating(0);
    const Tensor losses = loss(call, x, call.floating(1), 2);
    const std::vector<int> all = sequence(0, losses.rank());
    if (reduction_in(call, reduction) == Reduction::none) return losses;
    return reduction_in(call, reduction) == Reduction::mean ? mean(losses, all) : sum(losses, all);
  });
  if (slope == nullptr) return;
  table.formula(name + "_backward", [=](const Call& call) {
    Tensor gradient = call.floating(0);
    const Tensor x = call.floating(1);
    if (reduction_in(call, reduction + 1) == Reduction::mean)
      gradient = gradient / count_over(x, sequence(0, x.rank()));
    return gradient * slope(call, x, call.floating(2), 3);
  });
}

Tensor weighted(const Call& call, const Tensor& x, int weight) {
  return call.is_given(weight) ? x * call.floating(weight) : x;
}

Tensor squared_error(const Call& /*call*/, const Tensor& x, const Tensor& target, int /*next*/) {
  return square(x - target);
}

Tensor squared_error_slope(const Call& /*call*/, const Tensor& x, const Tensor& target, int /*next*/) {
  return (x - target) * 2;
}

Tensor huber(const Call& call, const Tensor& x, const Tensor& target, int next) {
  const double delta = call.real(next + 1);
  only_if(delta > 0);
  const Tensor distance = abs(x - target);
  const Tensor near = square(distance) * 0.5;
  const Tensor far = (distance - (0.5 * delta)) * delta;
  return where(less(distance, delta), near, far);
}

Tensor huber_slope(const Call& call, const Tensor& x, const Tensor& target, int next) {
  const double delta = call.real(next + 1);
  only_if(delta > 0);
  return clamp(x - target, -delta, delta);
}

Tensor smooth_l1(const Call& call, const Tensor& x, const Tensor& target, int next) {
  return huber(call, x, target, next) / call.real(next + 1);
}

Tensor smooth_l1_slope(const Call& call, const Tensor& x, const Tensor& target, int next) {
  return huber_slope(call, x, target, next) / call.real(next + 1);
}

Tensor soft_margin(const Call& /*call*/, const Tensor& x, const Tensor& target, int /*next*/) {
  return log1p(exp(-(x * target)));
}

Tensor soft_margin_slope(const Call& /*call*/, const Tensor& x, const Tensor& target, int /*next*/) {
  return -(target * sigmoid(-(x * target)));
}

Tensor probability(const Tensor& x, const char* what) {
  return checked(x, equal(clamp(x, 0, 1), x), format("all elements of {} should be between 0 and 1", what));
}

Tensor cross_entropy(const Call& call, const Tensor& x, const Tensor& target, int next) {
  constexpr double kLowestLogarithm = -100;
  only_if(x.rank() == target.rank());
  const Tensor p = probability(x, "input");
  const Tensor t = probability(target, "target");
  const Tensor of_one = t * maximum(log(p), kLowestLogarithm);
  const Tensor log_of_rest = maximum(log1p(-p), kLowestLogarithm);
  return weighted(call, (t - 1) * log_of_rest - of_one, next);
}

Tensor cross_entropy_slope(const Call& call, const Tensor& x, const Tensor& target, int next) {
  constexpr double kLeastVariance = 1e-12F;
  only_if(x.rank() == target.rank());
  const Tensor variance = maximum((1 - x) * x, kLeastVariance);
  return weighted(call, (x - target) / variance, next);
}

Tensor cross_entropy_of_logits(const Call& call, const Tensor& x, const Tensor& target, int next) {
  const Tensor rest = log1p(exp(-abs(x)));
  Tensor log_sigmoid = minimum(x, 0) - rest;
  if (call.is_given(next + 1)) log_sigmoid = log_sigmoid * fma(call.floating(next + 1) - 1, target, 1);
  return weighted(call, (1 - target) * x - log_sigmoid, next);
}

}  // namespace

void add_losses(Table& table) {
  table.formulas("nll_loss_forward nll_loss2d_forward", nll_loss);
  table.formula("nll_loss_backward nll_loss2d_backward", nll_loss_backward);
  add_loss(table, "mse_loss", 2, squared_error, squared_error_slope);
  add_loss(table, "huber_loss", 2, huber, huber_slope);
  add_loss(table, "smooth_l1_loss", 2, smooth_l1, smooth_l1_slope);
  add_loss(table, "soft_margin_loss", 2, soft_margin, soft_margin_slope);
  add_loss(table, "binary_cross_entropy", 3, cross_entropy, cross_entropy_slope);
  add_loss(table, "binary_cross_entropy_with_logits", 4, cross_entropy_of_logits, nullptr);
}

}  // namespace ferrite
