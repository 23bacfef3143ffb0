#include <cmath>

#include "lowering/table.h"

namespace ferrite {
namespace {

struct Moments {
  Tensor variance;
  Tensor mean;
};

/// Two sweeps, of which the second also measures how far the rounded mean is off. A large mean then costs no accuracy.
Moments moments(const Call& call) {
  const Tensor x = call.float_tensor(0);
  const std::vector<int> along = call.reduced(1);
  const Tensor count = scalar_like(x, count_over(x, along));
  const Tensor centre = mean(x, along);
  const Tensor centred = x - centre;
  const Tensor squares = sum(square(centred), along);
  const Tensor drift = sum(centred, along);
  const Tensor corrected = maximum(squares - drift * (drift / count), 0);
  const Tensor spread = where(equal(squares, kInfinity), squares, corrected);
  return {spread / maximum(count - (call.is_given(2) ? call.real(2) : 1), 0), centre};
}

Tensor norm(const Tensor& signed_x, double order, const std::vector<int>& along) {
  const Tensor x = abs(signed_x);
  if (order == 0) return sum(cast(unequal(x, 0), x.dtype()), along);
  if (product(permuted(x.sizes(), along)) == 1) return x;
  if (order == 1) return sum(x, along);
  if (order == 2) return sqrt(sum(square(x), along));
  if (std::isinf(order)) return reduce(order > 0 ? ScalarOp::max : ScalarOp::min, x, along);
  return apply(ScalarOp::pow, {sum(apply(ScalarOp::pow, {x, order}), along), 1 / order});
}

Tensor vector_norm(const Call& call) {
  return norm(call.floating(0), call.is_given(1) ? call.real(1) : 2, call.reduced(2));
}

/// From each row of one matrix to each row of the other.
Tensor distances(const Call& call) {
  // Eager may take Euclidean ones by a matrix product.
  only_if(call.real(2) != 2 && call.real(2) >= 0);
  const auto with_unit_dimension = [&](int k, int from_end) {
    Shape sizes = call.type(k).sizes;
    sizes.insert(sizes.end() - from_end, 1);
    return reshape(call.floating(k), sizes);
  };
  const Tensor rows = with_unit_dimension(0, 1);
  const Tensor difference = rows - with_unit_dimension(1, 2);
  return norm(difference, call.real(2), {difference.rank() - 1});
}

Tensor log_sum_exp(const Call& call) {
  const Tensor x = call.floating(0);
  const std::vector<int> along = call.reduced(1);
  const Tensor greatest = reduce(ScalarOp::max, x, along);
  const Tensor shift = where(is_infinite(greatest), 0, greatest);
  return log(sum(exp(x - shift), along)) + shift;
}

}  // namespace

void add_statistics(Table& table) {
  table.formula("var.correction prims::var", [](const Call& call) { return moments(call).variance; });
  table.formula("std.correction", [](const Call& call) { return sqrt(moments(call).variance); });
  table.formulas("var_mean.correction", [](const Call& call) {
    const auto [variance, mean] = moments(call);
    return Results{variance, mean};
  });
  table.formulas("std_mean.correction", [](const Call& call) {
    const auto [variance, mean] = moments(call);
    return Results{sqrt(variance), mean};
  });
  table.formula("linalg_vector_norm norm.Scalar norm.ScalarOpt_dim norm.ScalarOpt_dim_dtype", vector_norm);
  table.formula("_cdist_forward", distances);
  table.formula("logsumexp", log_sum_exp);
}

}  // namespace ferrite
