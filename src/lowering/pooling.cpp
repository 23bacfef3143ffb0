#include "lowering/selection.h"
#include "lowering/table.h"
#include "lowering/windows.h"
#include "support/format.h"
#include "support/ranges.h"
#include "symbolic/bounds.h"

namespace ferrite {
namespace {

/// How an operator's arguments describe its windows. Backward takes the gradient first, and then forward's arguments.
struct Pooling {
  int spatial_rank;
  bool is_adaptive;
  bool is_backward;

  [[nodiscard]] int argument(int of_forward) const { return of_forward + (is_backward ? 1 : 0); }
  [[nodiscard]] const Shape& inputs(const Call& call) const { return call.type(argument(0)).sizes; }
  [[nodiscard]] const Shape& outputs(const Call& call) const {
    return (is_backward ? call.type(0) : call.result()).sizes;
  }

  /// Fixed windows have (size, stride, padding), and for a maximum then the dilation.
  [[nodiscard]] std::vector<WindowAxis> axes(const Call& call, bool is_dilated) const {
    return mapped(sequence(0, spatial_rank), [&](int k) {
      const int d = length(inputs(call)) - spatial_rank + k;
      WindowAxis axis{d, inputs(call)[d], outputs(call)[d], is_adaptive};
      if (is_adaptive) return axis;
      const auto entry = [&](int list, int64_t if_empty) {
        const std::vector<int64_t> given = call.integers(argument(list));
        return given.empty() ? if_empty : given.at(given.size() == 1 ? 0 : k);
      };
      axis.size = entry(1, 1);
      axis.stride = entry(2, axis.size);
      axis.padding = entry(3, 0);
      axis.dilation = is_dilated ? entry(4, 1) : 1;
      return axis;
    });
  }

  /// The number by which indices know the input at `at`.
  [[nodiscard]] Expr position(const Call& call, const Index& at) const {
    return dot(std::span(at).last(spatial_rank), contiguous_strides(plane(call)));
  }
  [[nodiscard]] Shape plane(const Call& call) const { return {inputs(call).end() - spatial_rank, inputs(call).end()}; }
};

/// As in eager, the first greatest element wins, or else the last NaN.
Results max_pool(const Call& call, const Pooling& pooling) {
  const Tensor x = call.floating(0);
  const std::vector<WindowAxis> axes = pooling.axes(call, true);
  const Shape& sizes = call.result().sizes;
  const Tensor greatest =
      fold_inputs(ScalarOp::max, sizes, axes, [&](const Tap& tap) { return tap.read(x, {-kInfinity}); });

  const DType narrowest =
      provably_le(product(pooling.plane(call)), highest_integer(DType::i32)) ? DType::i32 : DType::i64;
  const Argument none{Expr(highest_integer(narrowest))};
  const Tensor positions =
      cast(iota(x.builder(), x.device(), x.sizes(), pooling.position(call, identity_index(x.sizes()))), narrowest);
  // Inverting a NaN's position makes it the least, and the last one the very least.
  const Tensor least = fold_inputs(ScalarOp::min, sizes, axes, [&](const Tap& tap) {
    const Tensor element = tap.read(x, {-kInfinity});
    const Tensor position = tap.read(positions, none);
    const Tensor if_number = where(equal(element, tap.spread(greatest)), position, none);
    const Tensor inverted = ~position;
    return where(is_nan(element), inverted, if_number);
  });
  return {greatest, maximum(least, ~least)};
}

Tensor max_pool_backward(const Call& call, const Pooling& pooling) {
  const Tensor gradient = call.floating(0);
  const Tensor winners = call.tensor(pooling.is_adaptive ? 2 : 7);
  const Shape& sizes = call.result().sizes;
  if (call.is_on_cpu() && call.result().memory_strides().back() == 1) {
    const Shape plane = pooling.plane(call);
    Selection at{winners.sizes(), identity_index(winners.sizes()), {winners}, {product(plane)}};
    std::ranges::copy(unravel(Expr::index(winners.rank(), at.limits[0]), plane),
                      at.coordinates.end() - pooling.spatial_rank);
    const Tensor total = materialize(widened(call.zeros()), call.result().memory_strides());
    write(call, total, at, gradient, ScalarOp::add);
    return total;
  }
  // A GPU would need atomics for that, and channels would not be vectors. So each input looks for the outputs that it
  // won.
  return sum_outputs(sizes, pooling.axes(call, true), [&](const Tap& tap) {
    const Tensor own = iota(call.builder(), call.device(), tap.sizes, pooling.position(call, tap.own));
    const Tensor has_won = equal(tap.read(winners, {Expr(-1)}), own);
    return where(has_won, tap.read(gradient, {0.0}), 0);
  });
}

/// `y`, with each output divided by the number of elements that its window counts.
Tensor per_element(const Call& call, const Pooling& pooling, const Tensor& y) {
  if (!pooling.is_adaptive && call.is_given(pooling.argument(6))) return y / call.number(pooling.argument(6));
  const bool counts_padding = !pooling.is_adaptive && call.flag(pooling.argument(5));
  const Index at = identity_index(y.sizes());
  Expr count = 1;
  for (const WindowAxis& axis : pooling.axes(call, false)) {
    const int64_t margin = counts_padding ? axis.padding : 0;
    count = count *
            (min(axis.end(at[axis.dimension]), axis.inputs + margin) - max(axis.begin(at[axis.dimension]), -margin));
  }
  return has_index(count) ? y / cast(iota(y.builder(), y.device(), y.sizes(), count), y.dtype()) : y / Argument{count};
}

/// Adaptive windows differ in their size, so they are summed along one dimension at a time. The largest tensor is then
/// read or written in whole rows.
std::vector<std::vector<WindowAxis>> rounds(const Call& call, const Pooling& pooling) {
  std::vector<WindowAxis> axes = pooling.axes(call, false);
  if (!pooling.is_adaptive) return {axes};
  if (pooling.is_backward) std::ranges::reverse(axes);
  return mapped(axes, [](const WindowAxis& axis) { return std::vector{axis}; });
}

Tensor average_pool(const Call& call, const Pooling& pooling) {
  Tensor x = pooling.is_backward ? per_element(call, pooling, call.floating(0)) : call.floating(0);
  for (const std::vector<WindowAxis>& axes : rounds(call, pooling)) {
    Shape sizes = x.sizes();
    for (const WindowAxis& axis : axes) sizes[axis.dimension] = call.result().sizes[axis.dimension];
    const auto element = [&](const Tap& tap) { return tap.read(x, {0.0}); };
    x = pooling.is_backward ? sum_outputs(sizes, axes, element) : fold_inputs(ScalarOp::add, sizes, axes, element);
  }
  return pooling.is_backward ? x : per_element(call, pooling, x);
}

}  // namespace

void add_pooling(Table& table) {
  for (const int rank : {2, 3}) {
    for (const bool adapts : {false, true}) {
      const Pooling forward{rank, adapts, false};
      const Pooling backward{rank, adapts, true};
      const std::string maximum = format(adapts ? "adaptive_max_pool{}d" : "max_pool{}d_with_indices", rank);
      const std::string average = format(adapts ? "_adaptive_avg_pool{}d" : "avg_pool{}d", rank);
      table.formulas(maximum, [=](const Call& call) { return max_pool(call, forward); });
      table.formula(maximum + "_backward", [=](const Call& call) { return max_pool_backward(call, backward); });
      table.formula(average, [=](const Call& call) { return average_pool(call, forward); });
      table.formula(average + "_backward", [=](const Call& call) { return average_pool(call, backward); });
    }
  }
}

}  // namespace ferrite
