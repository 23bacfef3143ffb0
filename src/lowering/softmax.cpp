#include "lowering/table.h"

namespace ferrite {
namespace {

struct Rows {
  Tensor x;
  std::vector<int> along;
};

Rows float_rows(const Call& call, int tensor, int dimension) {
  const Tensor x = call.tensor(tensor);
  only_if(is_float(x.dtype()));
  return {cast(x, call.compute_dtype()), {call.dimension(dimension, x.rank())}};
}

Tensor shifted(const Rows& rows) { return rows.x - reduce(ScalarOp::max, rows.x, rows.along); }

Tensor softmax(const Rows& rows) {
  const Tensor weight = exp(shifted(rows));
  return weight * recip(sum(weight, rows.along));
}

/// A row that is masked out entirely gives zeros rather than NaN.
Tensor safe_softmax(const Call& call) {
  only_if(call.type(0).dtype == call.result().dtype);
  const Rows rows = float_rows(call, 0, 1);
  const Tensor is_masked = equal(reduce(ScalarOp::max, rows.x, rows.along), -kInfinity);
  return where(is_masked, 0, softmax(rows));
}

Tensor log_softmax(const Call& call) {
  const Rows rows = float_rows(call, 0, 1);
  const Tensor x = shifted(rows);
  return x - log(sum(exp(x), rows.along));
}

Tensor softmax_backward(const Call& call) {
  const auto [gradient, along] = float_rows(call, 0, 2);
  const Tensor y = call.as(1, gradient.dtype());
  return y * (gradient - sum(gradient * y, along));
}

Tensor log_softmax_backward(const Call& call) {
  const auto [gradient, along] = float_rows(call, 0, 2);
  const Tensor probability = exp(call.as(1, gradient.dtype()));
  return gradient - probability * sum(gradient, along);
}

}  // namespace

void add_softmax(Table& table) {
  table.formula("_softmax", [](const Call& call) { return softmax(float_rows(call, 0, 1)); });
  table.formula("_safe_softmax", safe_softmax);
  table.formula("_log_softmax", log_softmax);
  table.formula("_softmax_backward_data", softmax_backward);
  table.formula("_log_softmax_backward_data", log_softmax_backward);
}

}  // namespace ferrite
