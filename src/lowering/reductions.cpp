#include <limits>

#include "lowering/table.h"
#include "support/ranges.h"

namespace ferrite {
namespace {

/// The list in argument 1. None, or an empty list, means all.
std::vector<int> chosen_dimensions(const Call& call) {
  const int rank = call.type(0).rank();
  const auto* list = call.argument(1).get<Argument::List>();
  return list == nullptr || list->empty() || rank == 0 ? sequence(0, rank) : call.dimensions(1, rank);
}

Tensor number_input(const Call& call) {
  only_if(call.result().dtype != DType::boolean);
  return call.promoted(0);
}

auto extreme(ScalarOp function) {
  return [=](const Call& call) { return reduce(function, call.promoted(0), chosen_dimensions(call)); };
}

auto quantifier(ScalarOp function) {
  return [=](const Call& call) {
    const Tensor x = call.as(0, DType::boolean);
    const bool has_dimension = call.is_given(1) && x.rank() > 0;
    return reduce(function, x, has_dimension ? std::vector{call.dimension(1, x.rank())} : sequence(0, x.rank()));
  };
}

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
  const Tensor is_masked = equal(reduce(ScalarOp::max, rows.x, rows.along), -std::numeric_limits<double>::infinity());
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

void add_reductions(Table& table) {
  table.formula("sum sum.dim_IntList",
                [](const Call& call) { return sum(number_input(call), chosen_dimensions(call)); });
  table.formula("mean mean.dim", [](const Call& call) {
    only_if(is_float(call.result().dtype));
    return mean(call.promoted(0), chosen_dimensions(call));
  });
  table.formula("max amax", extreme(ScalarOp::max));
  table.formula("min amin", extreme(ScalarOp::min));
  table.formula("any any.dim", quantifier(ScalarOp::max));
  table.formula("all all.dim", quantifier(ScalarOp::min));
  table.formula("_softmax", [](const Call& call) { return softmax(float_rows(call, 0, 1)); });
  table.formula("_safe_softmax", safe_softmax);
  table.formula("_log_softmax", log_softmax);
  table.formula("_softmax_backward_data", softmax_backward);
  table.formula("_log_softmax_backward_data", log_softmax_backward);
}

}  // namespace ferrite
