#include "lowering/table.h"

namespace ferrite {
namespace {

auto running(ScalarOp function) {
  return [=](const Call& call) {
    const Tensor x = call.numeric(0);
    if (x.rank() == 0) return x;
    // Eager's GPU kernel rounds each step to half precision, and over a long row its answer drifts from any other.
    only_if(call.is_on_cpu() || !is_half(call.result().dtype));
    // Eager's CPU kernel accumulates in double precision.
    const bool widens = call.is_on_cpu() && call.result().dtype == DType::f32;
    return scan(function, widens ? cast(x, DType::f64) : x, call.dimension(1, x.rank()));
  };
}

/// As in eager, the last NaN wins, or else the last of the extreme elements.
auto running_extreme(ScalarOp function) {
  return [=](const Call& call) {
    const Tensor x = call.promoted(0);
    const int dimension = call.dimension(1, x.rank());
    const Tensor value = scan(function, x, dimension);
    const Tensor is_equal = equal(x, value);
    const Tensor wins = is_equal | is_nan(x);
    return Results{value, scan(ScalarOp::max, where(wins, coordinate(x, dimension), 0), dimension)};
  };
}

}  // namespace

void add_scans(Table& table) {
  table.formula("cumsum", running(ScalarOp::add));
  table.formula("cumprod", running(ScalarOp::mul));
  table.formulas("cummax", running_extreme(ScalarOp::max));
  table.formulas("cummin", running_extreme(ScalarOp::min));
}

}  // namespace ferrite
