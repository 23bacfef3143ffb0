#include "cpu/sweeps.h"

#include <algorithm>
#include <utility>

#include "cpu/notation.h"
#include "cpu/operations.h"
#include "symbolic/division.h"

namespace ferrite::cpu {
namespace {

using Kind = Statement::Kind;

/// A float sum moves its lanes to an f64 total after this many additions, so its error does not grow with its length.
constexpr int64_t kBlockSteps = 32;

/// The running value of one reduction, in each of its lanes.
class Accumulator {
 public:
  /// With `total_lanes`, it is summed in blocks.
  Accumulator(Builder& builder, const Statement& reduction, int lanes, std::optional<int> total_lanes)
      : op_(reduction.op),
        identity_(builder.constant(identity_of(reduction.op, reduction.dtype), reduction.dtype)),
        running_(builder.variable(broadcast(identity_, lanes))) {
    if (total_lanes) total_ = builder.variable(broadcast(builder.constant(0.0, DType::f64), *total_lanes));
  }

  void take(Value element) const { running_.set(compute(op_, {running_.get(), element}, identity_.dtype)); }

  /// For a step along an inner axis, which may be narrower than the accumulator.
  void take(Value element, const Step& step) const {
    element = broadcast(element, step.lanes);
    if (step.fresh) element = select(*step.fresh, element, identity_);
    take(step.lanes == running_.lanes ? element : pad(element, running_.lanes, identity_));
  }

  void end_block() const {
    if (!total_) return;
    total_->set(combined());
    running_.set(identity_);
  }

  [[nodiscard]] Value result(int lanes) const { return convert(fold_lanes(op_, combined(), lanes), identity_.dtype); }

 private:
  [[nodiscard]] Value combined() const {
    if (!total_) return running_.get();
    return total_->get() + convert(fold_lanes(op_, running_.get(), total_->lanes), DType::f64);
  }

  ScalarOp op_;
  Value identity_;
  Variable running_;
  std::optional<Variable> total_;
};

class SweepEmitter {
 public:
  SweepEmitter(Builder& builder, const Kernel& kernel, const Plan& plan, const SweepPlan& sweep,
               std::span<const Pointer> rows)
      : builder_(&builder),
        kernel_(&kernel),
        plan_(&plan),
        sweep_(&sweep),
        rows_(rows),
        extents_(kernel.axes()),
        along_rows_(!plan.inner.empty() && plan.vector_axis == plan.inner.back()) {}

  /// Runs the sweep, and defines its reductions in `point`.
  void run(Point& point) {
    start_reductions(point);
    // Loads are hoisted out of the inner loops, which is only safe if there is an element that needs them.
    Value has_elements = builder_->constant(1, DType::boolean);
    for (const int axis : plan_->inner) has_elements = has_elements & (point.indices().uniform(extents_[axis]) > 0);
    Point inside = point;
    for (const int at : sweep_->each_element) {
      if (kernel_->body[at].kind == Kind::scan) inside.start_scan(at);
    }
    builder_->when(has_elements, [&] { nest(inside, 0); });
    for (const auto& [at, accumulator] : accumulators_)
      point.define(at, accumulator.result(along_rows_ ? 1 : lanes_of(at, point)));
  }

 private:
  [[nodiscard]] int lanes_of(int reduction, const Point& point) const {
    if (along_rows_) return sweep_->width;
    return plan_->vector_axis && plan_->dependences[reduction].varies_along(*plan_->vector_axis) ? point.step().lanes
                                                                                                 : 1;
  }

  void start_reductions(const Point& point) {
    const Expr steps = ceil_div(product(kernel_->inner), sweep_->width);
    const bool is_long = !steps.is_constant() || steps.constant() > 2 * kBlockSteps;
    for (const int at : sweep_->each_element) {
      const Statement& statement = kernel_->body[at];
      if (statement.kind != Kind::reduce) continue;
      const int lanes = lanes_of(at, point);
      std::optional<int> total_lanes;
      if (is_long && statement.op == ScalarOp::add && is_float(statement.dtype)) {
        total_lanes = along_rows_ ? std::min(lanes, builder_->processor().lanes(DType::f64)) : lanes;
        if (!steps_left_in_block_) steps_left_in_block_ = builder_->variable(builder_->constant(kBlockSteps));
      }
      accumulators_.emplace_back(at, Accumulator(*builder_, statement, lanes, total_lanes));
    }
  }

  [[nodiscard]] Repeats repeats() const {
    const auto is_in_output = [&](int kept) { return plan_->kept[kept].store.has_value(); };
    if (kernel_->is_ordered() || std::ranges::any_of(sweep_->restores, is_in_output)) return Repeats::forbidden;
    return accumulators_.empty() ? Repeats::harmless : Repeats::marked;
  }

  void nest(Point point, size_t level) {
    if (level == plan_->inner.size()) {
      element(point, {});
      return;
    }
    point.run(sweep_->each_element);
    const int axis = plan_->inner[level];
    const Range range{builder_->constant(0), point.indices().uniform(extents_[axis])};
    if (axis == plan_->vector_axis) {
      vector_loop(range, extents_[axis], sweep_->width, std::min(plan_->tail_width, sweep_->width), repeats(),
                  [&](const Step& step) { element(point.across(axis, step), step); });
    } else {
      loop_at_least_once(range.begin, range.end, 1, [&](Value index) { nest(point.at(axis, index), level + 1); });
    }
  }

  void element(Point point, const Step& step) {
    for (const int position : sweep_->restores) {
      const auto& [at, store] = plan_->kept[position];
      point.define(
          at, store ? point.read(kernel_->body[*store]) : builder_->load(place_in_row(position, point), step.lanes));
    }
    point.run(sweep_->each_element);
    for (const int position : sweep_->saves) {
      const auto& [at, store] = plan_->kept[position];
      if (store) {
        point.write(kernel_->body[*store], point.value(at));
      } else {
        builder_->store(place_in_row(position, point), broadcast(point.value(at), step.lanes));
      }
    }
    for (const auto& [at, accumulator] : accumulators_) {
      const Value value = point.value(kernel_->body[at].operands[0]);
      if (along_rows_) {
        accumulator.take(value, step);
      } else {
        accumulator.take(value);
      }
    }
    if (steps_left_in_block_) count_step(*steps_left_in_block_);
  }

  void count_step(const Variable& steps_left) const {
    steps_left.set(steps_left.get() - 1);
    builder_->rarely(equal(steps_left.get(), 0), [&] {
      for (const auto& [at, accumulator] : accumulators_) accumulator.end_block();
      steps_left.set(builder_->constant(kBlockSteps));
    });
  }

  [[nodiscard]] Pointer place_in_row(int kept, const Point& point) const {
    Expr position;
    for (const int axis : plan_->inner) position = (position * extents_[axis]) + Expr::index(axis, extents_[axis]);
    return builder_->offset(rows_[kept], point.indices().uniform(position));
  }

  Builder* builder_;
  const Kernel* kernel_;
  const Plan* plan_;
  const SweepPlan* sweep_;
  std::span<const Pointer> rows_;
  Shape extents_;
  bool along_rows_;
  std::vector<std::pair<int, Accumulator>> accumulators_;
  std::optional<Variable> steps_left_in_block_;
};

}  // namespace

void emit_sweeps(Builder& builder, const Kernel& kernel, const Plan& plan, Point& point) {
  const std::vector<Pointer> rows = mapped(plan.kept, [&](const KeptValue& kept) {
    if (kept.store) return Pointer{};
    // With room for the idle lanes of a masked step.
    return builder.stack_array(kernel.body[kept.statement].dtype, product(kernel.inner).constant() + kMostLanes);
  });
  for (const SweepPlan& sweep : plan.sweeps) {
    point.run(sweep.before);
    if (!sweep.each_element.empty()) SweepEmitter(builder, kernel, plan, sweep, rows).run(point);
  }
}

}  // namespace ferrite::cpu
