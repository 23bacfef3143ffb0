#include "lowering/table.h"
#include "support/format.h"
#include "support/ranges.h"
#include "symbolic/bounds.h"

namespace ferrite {
namespace {

/// Stands for an argument that no operator has.
constexpr int kAllDimensions = 100;

auto total(ScalarOp function, int dimensions) {
  return [=](const Call& call) { return reduce(function, call.numeric(0), call.reduced(dimensions)); };
}

auto extreme(ScalarOp function) {
  return [=](const Call& call) {
    const Tensor x = call.promoted(0);
    const Tensor result = reduce(function, x, call.reduced(1));
    const Expr count = product(permuted(x.sizes(), call.reduced(1)));
    if (!call.environment().depends_on_data(count)) return result;
    const Tensor elements = constant(call.builder(), {.dtype = DType::i64, .device = x.device()}, {count});
    return checked(result, less(0, elements), "an empty tensor has no greatest or least element");
  };
}

auto quantifier(ScalarOp function) {
  return [=](const Call& call) {
    // Here alone, an empty list means no dimension.
    const auto* list = call.argument(1).get<Argument::List>();
    return reduce(function, call.as(0, DType::boolean),
                  list != nullptr && list->empty() ? std::vector<int>() : call.reduced(1));
  };
}

auto average(int dimensions) {
  return [=](const Call& call) { return mean(call.floating(0), call.reduced(dimensions)); };
}

struct Extreme {
  Tensor value;
  Tensor position;
};

/// As in eager, the first NaN wins, or else the first of the extreme elements.
Extreme find_extreme(const Call& call, ScalarOp function) {
  const Tensor x = widened(call.tensor(0));
  const std::vector<int> along = call.reduced(1);
  const Tensor value = reduce(function, x, along);
  const Shape sizes = permuted(x.sizes(), along);
  const Expr count = product(sizes);
  const Tensor positions = iota(x.builder(), x.device(), x.sizes(),
                                dot(permuted(identity_index(x.sizes()), along), contiguous_strides(sizes)));
  const Tensor is_equal = equal(x, value);
  const Tensor wins = is_equal | is_nan(x);
  const DType narrowest = provably_le(count, highest_integer(DType::i32)) ? DType::i32 : DType::i64;
  const Tensor candidates = where(wins, cast(positions, narrowest), Argument{Expr(highest_integer(narrowest))});
  return {value, reduce(ScalarOp::min, candidates, along)};
}

void add_extremes(Table& table, ScalarOp function) {
  table.formula(format("{0} a{0} prims::a{0}", function), extreme(function));
  table.formula(format("arg{}", function), [=](const Call& call) { return find_extreme(call, function).position; });
  table.formulas(format("{}.dim", function), [=](const Call& call) {
    const auto [value, position] = find_extreme(call, function);
    return Results{value, position};
  });
}

Tensor trace(const Call& call) {
  const Tensor x = call.numeric(0);
  const Expr count = min(x.size(0), x.size(1));
  return sum(reindex(x, {count}, {Expr::index(0, count), Expr::index(0, count)}), {0});
}

}  // namespace

void add_reductions(Table& table) {
  table.formula("sum", total(ScalarOp::add, kAllDimensions));
  table.formula("sum.dim_IntList prims::sum", total(ScalarOp::add, 1));
  table.formula("prod", total(ScalarOp::mul, kAllDimensions));
  table.formula("prod.dim_int prims::prod", total(ScalarOp::mul, 1));
  table.formula("mean", average(kAllDimensions));
  table.formula("mean.dim", average(1));
  table.formula("nansum", [](const Call& call) {
    const Tensor x = widened(call.tensor(0));
    only_if(call.result().dtype != DType::boolean);
    return sum(widened(cast(where(is_nan(x), 0, x), call.result().dtype)), call.reduced(1));
  });
  table.formula("count_nonzero count_nonzero.dim_IntList",
                [](const Call& call) { return sum(cast(call.as(0, DType::boolean), DType::i64), call.reduced(1)); });
  table.formula("dot vdot", [](const Call& call) {
    const Tensor x = call.numeric(0);
    return sum(x * call.numeric(1), {0});
  });
  table.formula("trace", trace);
  add_extremes(table, ScalarOp::max);
  add_extremes(table, ScalarOp::min);
  table.formulas("aminmax",
                 [](const Call& call) { return Results{extreme(ScalarOp::min)(call), extreme(ScalarOp::max)(call)}; });
  table.formula("any any.dim any.dims", quantifier(ScalarOp::max));
  table.formula("all all.dim all.dims", quantifier(ScalarOp::min));
}

}  // namespace ferrite
