#include <cmath>

#include "lowering/table.h"
#include "support/ranges.h"
#include "types/builtins.h"

namespace ferrite {
namespace {

auto filled_with(int number) {
  return [=](const Call& call) { return call.filled({Expr(number)}); };
}

auto filled_from(int k) {
  return [=](const Call& call) { return call.filler(k); };
}

/// Only whole numbers: eager's rounding of a fractional step depends on its vector width.
Expr whole_number(const Call& call, int k) {
  const auto* real = call.argument(k).get<double>();
  if (real == nullptr) return call.expr(k);
  only_if(*real == std::trunc(*real) && std::abs(*real) < 0x1p53);
  return static_cast<int64_t>(*real);
}

Tensor arange(const Call& call, const Expr& start, const Expr& step) {
  const Type& type = call.result();
  return iota(call.builder(), type.device, type.sizes, start + Expr::index(0, type.sizes[0]) * step);
}

/// Each half counts from its own end, so that both ends are exact.
Tensor linspace(const Call& call) {
  const Tensor start = call.floating(0);
  const Tensor end = call.floating(1);
  const Argument steps{call.result().sizes[0] - 1};
  if (call.result().sizes[0] == 1) return start;
  const Tensor step = (end - start) / steps;
  const Tensor position = arange(call, 0, 1);
  const Tensor from_start = fma(cast(position, step.dtype()), step, start);
  const Tensor from_end = fma(cast(position - steps, step.dtype()), step, end);
  return where(less(position * 2, steps), from_start, from_end);
}

Tensor eye(const Call& call) {
  const Tensor rows = coordinate(call.zeros(), 0);
  return equal(rows, coordinate(rows, 1));
}

/// Formulas take the elements for zeros, and memory is only allocated.
void empty(const Call& call) {
  only_if(!call.options().is_deterministic);  // eager then fills it with NaN
  const Type& type = call.result();
  only_if(has_distinct_elements(type));
  Node node{.op = Op::call, .name = std::string(builtin::kAllocate)};
  call.environment().define(call.node().result(), {call.builder(), call.builder().append(std::move(node), type)},
                            call.zeros());
}

}  // namespace

void add_creation(Table& table) {
  table.formula("zeros zeros_like new_zeros zero", filled_with(0));
  table.formula("ones ones_like new_ones", filled_with(1));
  table.formula("scalar_tensor prims::scalar_tensor", filled_from(0));
  table.formula("full full_like fill.Scalar fill.Tensor prims::fill prims::full prims::full_like", filled_from(1));
  table.formula("new_full", filled_from(2));
  table.formula("arange", [](const Call& call) { return arange(call, 0, 1); });
  table.formula("arange.start", [](const Call& call) { return arange(call, whole_number(call, 0), 1); });
  table.formula("arange.start_step",
                [](const Call& call) { return arange(call, whole_number(call, 0), whole_number(call, 2)); });
  table.formula("prims::iota", [](const Call& call) { return arange(call, call.expr(1), call.expr(2)); });
  table.formula("linspace", linspace);
  table.formula("eye eye.m", eye);
  table.add("empty.memory_format empty_like empty_strided empty_permuted new_empty new_empty_strided", {empty});
}

}  // namespace ferrite
