#include "cpu/loop_nest.h"

#include <algorithm>
#include <ranges>

#include "cpu/notation.h"
#include "cpu/point.h"
#include "cpu/sweeps.h"
#include "cpu/transpose.h"
#include "cpu/vector_loop.h"

namespace ferrite::cpu {
namespace {

class LoopNest {
 public:
  LoopNest(Builder& builder, const Kernel& kernel, const Plan& plan)
      : builder_(&builder), kernel_(&kernel), plan_(&plan), entry_(builder, kernel, plan.dependences) {}

  /// Tasks that follow each other along the fastest loop run as one range, except tiles that must fit the stack.
  /// Counters find each run from the last, so only the first needs divisions.
  void emit() {
    entry_.run(plan_->sweeps.front().before);
    std::vector<Counter> counters;
    for (int level = length(plan_->outer) - 1; level >= 0; --level) {
      const OuterLoop& loop = plan_->outer[level];
      ranges_.insert(ranges_.begin(), {builder_->constant(0), entry_.indices().uniform(kernel_->outer[loop.axis])});
      if (loop.count == 1) continue;
      counters.push_back({level, entry_.indices().uniform(loop.count), builder_->variable(builder_->constant(0))});
    }
    const Builder::Parameters& parameters = builder_->parameters();
    const bool joins_tasks = plan_->transposed_loads.empty();
    if (counters.empty() || (counters.size() == 1 && joins_tasks)) {
      if (!counters.empty()) narrow(counters.front(), parameters.begin, parameters.end);
      nest(entry_, 0);
      return;
    }

    Value rest = parameters.begin;
    for (const Counter& counter : counters) {
      const Value quotient = &counter == &counters.back() ? builder_->constant(0) : rest / counter.count;
      counter.piece.set(rest - (quotient * counter.count));
      rest = quotient;
    }
    const Variable tasks_left = builder_->variable(parameters.end - parameters.begin);
    builder_->repeat([&] {
      const Counter& fastest = counters.front();
      const Value run =
          joins_tasks ? min(tasks_left.get(), fastest.count - fastest.piece.get()) : builder_->constant(1);
      for (const Counter& counter : counters) {
        const Value piece = counter.piece.get();
        narrow(counter, piece, &counter == &fastest ? piece + run : piece + 1);
      }
      nest(entry_, 0);
      advance(counters, run);
      tasks_left.set(tasks_left.get() - run);
      return tasks_left.get() > 0;
    });
  }

 private:
  /// Which piece of an outer loop is running.
  struct Counter {
    int level;
    Value count;
    Variable piece;
  };

  static void advance(const std::vector<Counter>& counters, Value carry) {
    for (const Counter& counter : counters) {
      const Value next = counter.piece.get() + carry;
      const Value wraps = equal(next, counter.count);
      counter.piece.set(select(wraps, like(next, 0), next));
      carry = convert(wraps, DType::i64);
    }
  }

  /// Narrows a loop's range to its pieces [first, last).
  void narrow(const Counter& counter, Value first, Value last) {
    const OuterLoop& loop = plan_->outer[counter.level];
    Range& range = ranges_[counter.level];
    const bool is_even = known_factor(kernel_->outer[loop.axis]) % loop.tile == 0;
    range.begin = first * loop.tile;
    range.end = is_even ? last * loop.tile : select(equal(last, counter.count), range.end, last * loop.tile);
  }

  void nest(const Point& point, int level) {
    if (level == length(plan_->outer)) {
      emit_sweeps(*builder_, *kernel_, *plan_, point);
      return;
    }
    const int axis = plan_->outer[level].axis;
    const Range& range = ranges_[level];
    if (axis == plan_->vector_axis) {
      vector_loop(range, kernel_->outer[axis], plan_->width, plan_->tail_width, repeats(), [&](const Step& step) {
        Point inside = point.across(axis, step);
        read_tiles(inside, step);
        nest(inside, level + 1);
      });
      return;
    }
    if (level + 2 == length(plan_->outer)) fill_tiles(point);
    loop_at_least_once(range.begin, range.end, 1, [&](Value index) {
      Point inside = point.at(axis, index);
      inside.run(plan_->sweeps.front().before);
      row_in_tile_ = index - range.begin;
      nest(inside, level + 1);
    });
  }

  [[nodiscard]] Repeats repeats() const {
    const bool is_in_place = std::ranges::any_of(kernel_->body, [&](const Statement& statement) {
      return statement.kind == Statement::Kind::load && kernel_->buffers[statement.slot].is_written;
    });
    return is_in_place ? Repeats::forbidden : Repeats::harmless;
  }

  /// Room for the longest piece and the idle lanes of a masked step. It is no power of two, which would crowd the
  /// rows into a few sets of the cache.
  [[nodiscard]] int64_t tile_pitch() const {
    const OuterLoop& columns = plan_->outer.back();
    const Expr& extent = kernel_->outer[columns.axis];
    const int64_t longest =
        extent.is_constant() ? extent.constant() - ((columns.count.constant() - 1) * columns.tile) : columns.tile;
    return ((longest / plan_->width) + 1) * plan_->width;
  }

  void fill_tiles(const Point& point) {
    const int rows = length(plan_->outer) - 2;
    const int columns = rows + 1;
    const auto size = [&](int level) { return ranges_[level].end - ranges_[level].begin; };
    const Point corner =
        point.at(plan_->outer[rows].axis, ranges_[rows].begin).at(plan_->outer[columns].axis, ranges_[columns].begin);
    for (const int at : plan_->transposed_loads) {
      const Statement& load = kernel_->body[at];
      const Value pitch = point.indices().uniform(stride_along(load.exprs[0], plan_->outer[columns].axis).value_or(0));
      tiles_.push_back(builder_->stack_array(load.dtype, plan_->outer[rows].tile * tile_pitch()));
      transpose(corner.address(load), pitch, tiles_.back(), tile_pitch(), size(rows), size(columns));
    }
  }

  void read_tiles(Point& point, const Step& step) const {
    for (size_t tile = 0; tile < tiles_.size(); ++tile) {
      const Value position = (row_in_tile_ * tile_pitch()) + (step.first - ranges_.back().begin);
      point.define(plan_->transposed_loads[tile], builder_->load(builder_->offset(tiles_[tile], position), step.lanes));
    }
  }

  Builder* builder_;
  const Kernel* kernel_;
  const Plan* plan_;
  Point entry_;
  std::vector<Range> ranges_;
  std::vector<Pointer> tiles_;
  Value row_in_tile_;
};

}  // namespace

void emit_loop_nest(Builder& builder, const Kernel& kernel, const Plan& plan) {
  if (plan.tasks != 0) LoopNest(builder, kernel, plan).emit();
}

}  // namespace ferrite::cpu
