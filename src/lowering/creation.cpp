#include "lowering/in_place.h"
#include "lowering/table.h"

namespace ferrite {
namespace {

auto filled_with(int number) {
  return [=](const Call& call) { return constant(call.builder(), call.result(), {Expr(number)}); };
}

auto filled_from(int k) {
  return [=](const Call& call) { return call.filler(k); };
}

/// Only whole numbers: eager's rounding of a fractional step depends on its vector width.
Tensor arange(const Call& call, const Expr& start, const Expr& step) {
  const Type& type = call.result();
  return iota(call.builder(), type.device, type.sizes, start + Expr::index(0, type.sizes[0]) * step);
}

void copy_into(const Call& call) {
  const Type& type = call.type(0);
  const Tensor source = broadcast(call.as(1, type.dtype), type.sizes);
  write_in_place(call, source, identity_index(type.sizes), {}, {});
}

}  // namespace

void add_creation(Table& table) {
  table.formula("zeros zeros_like new_zeros", filled_with(0));
  table.formula("ones ones_like new_ones", filled_with(1));
  table.formula("scalar_tensor", filled_from(0));
  table.formula("full full_like fill.Scalar fill.Tensor", filled_from(1));
  table.formula("new_full", filled_from(2));
  table.formula("arange", [](const Call& call) { return arange(call, 0, 1); });
  table.formula("arange.start", [](const Call& call) { return arange(call, call.expr(0), 1); });
  table.formula("arange.start_step", [](const Call& call) { return arange(call, call.expr(0), call.expr(2)); });
  table.formula("clone _to_copy lift_fresh_copy", [](const Call& call) { return call.tensor(0); });
  table.formula("copy", [](const Call& call) { return broadcast(call.tensor(1), call.result().sizes); });
  table.add("copy_", copy_into);
}

}  // namespace ferrite
