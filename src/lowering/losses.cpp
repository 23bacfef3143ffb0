#include <cstdint>

#include "lowering/table.h"

namespace ferrite {
namespace {

enum class Reduction : uint8_t { none, mean, sum };

/// The targets of a negative log-likelihood, as a column.
struct Targets {
  Tensor counted;  // not `ignore_index`
  Tensor classes;  // 0 where not counted
  Tensor weights;  // 0 where not counted
  Reduction reduction;
};

/// Both directions take (scores, target, weight, reduction, ignore_index), from argument `first` on.
Targets read_targets(const Call& call, int first) {
  const Type& scores = call.type(first);
  only_if(scores.rank() == 2 && is_float(scores.dtype));
  const Shape column{scores.sizes[0], 1};
  const Tensor target = reshape(call.as(first + 1, DType::i64), column);
  const Tensor counted = unequal(target, call.number(first + 4));
  const Tensor classes = where(counted, target, 0);
  Tensor weights = cast(counted, compute_type(scores.dtype));
  if (call.is_given(first + 2)) {
    const Expr& class_count = scores.sizes[1];
    const Tensor table = call.as(first + 2, weights.dtype());
    weights = where(counted, gather(table, column, {Expr::index(2, class_count)}, {classes}, {class_count}), 0);
  }
  return {counted, classes, weights, static_cast<Reduction>(call.integer(first + 3))};
}

Results nll_loss(const Call& call) {
  const Targets targets = read_targets(call, 0);
  const Tensor scores = call.tensor(0);
  const Index at{Expr::index(0, scores.size(0)), Expr::index(2, scores.size(1))};
  const Tensor picked = widened(gather(scores, targets.classes.sizes(), at, {targets.classes}, {scores.size(1)}));
  const Tensor losses = where(targets.counted, -picked * targets.weights, 0);
  if (targets.reduction == Reduction::none) return {losses, constant(call.builder(), call.result(1), {Expr(0)})};
  const Tensor total = sum(losses, {0});
  const Tensor total_weight = sum(targets.weights, {0});
  return {targets.reduction == Reduction::mean ? total / total_weight : total, total_weight};
}

Tensor nll_loss_backward(const Call& call) {
  const Targets targets = read_targets(call, 1);
  Tensor gradient = call.promoted(0);
  if (targets.reduction == Reduction::none) gradient = reshape(gradient, targets.classes.sizes());
  if (targets.reduction == Reduction::mean) gradient = gradient / call.promoted(6);
  const Tensor of_target = where(targets.counted, -gradient * targets.weights, 0);
  return where(equal(coordinate(call.tensor(1), 1), targets.classes), cast(of_target, call.result().dtype), 0);
}

}  // namespace

void add_losses(Table& table) {
  table.formulas("nll_loss_forward", nll_loss);
  table.formula("nll_loss_backward", nll_loss_backward);
}

}  // namespace ferrite
