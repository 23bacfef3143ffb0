#include "cpu/loop_nest.h"

#include <algorithm>
#include <optional>

#include "cpu/notation.h"
#include "cpu/point.h"
#include "cpu/sweeps.h"
#include "cpu/tiles.h"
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
    const bool joins_tasks = plan_->transposed.empty();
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

  void nest(Point point, int level) {
    if (level == length(plan_->outer)) {
      emit_sweeps(*builder_, *kernel_, *plan_, point);
      return;
    }
    const int axis = plan_->outer[level].axis;
    if (axis == plan_->vector_axis) {
      for_each_step([&](const Step& step) { nest(point.across(axis, step), level + 1); });
    } else if (level + 2 == length(plan_->outer) && kernel_->inner.empty()) {
      rows_and_columns(point, level);
    } else {
      for_each_index(point, level, [&](const Point& inside, Value /*index*/) { nest(inside, level + 1); });
    }
  }

  void rows_and_columns(const Point& point, int level) {
    const Tiles tiles(*builder_, *kernel_, *plan_, point, ranges_[level], ranges_.back());
    for_each_index(point, level, [&](const Point& in_row, Value row) {
      for_each_step([&](const Step& step) {
        Point inside = in_row.across(plan_->outer.back().axis, step);
        tiles.read(inside, row, step);
        inside.run(plan_->sweeps.front().before);
        tiles.write(inside, row, step);
      });
    });
    tiles.flush();
  }

  void for_each_index(const Point& point, int level, const std::function<void(const Point&, Value)>& body) const {
    loop_at_least_once(ranges_[level].begin, ranges_[level].end, 1, [&](Value index) {
      Point inside = point.at(plan_->outer[level].axis, index);
      inside.run(plan_->sweeps.front().before);
      body(inside, index);
    });
  }

  void for_each_step(const std::function<void(const Step&)>& body) const {
    vector_loop(ranges_.back(), kernel_->outer[plan_->outer.back().axis], plan_->width, plan_->tail_width, repeats(),
                body);
  }

  [[nodiscard]] Repeats repeats() const {
    const bool is_in_place = std::ranges::any_of(kernel_->body, [&](const Statement& statement) {
      return statement.accumulates() ||
             (statement.kind == Statement::Kind::load && kernel_->buffers[statement.slot].is_written);
    });
    return is_in_place ? Repeats::forbidden : Repeats::harmless;
  }

  Builder* builder_;
  const Kernel* kernel_;
  const Plan* plan_;
  Point entry_;
  std::vector<Range> ranges_;
};

}  // namespace

void emit_loop_nest(Builder& builder, const Kernel& kernel, const Plan& plan) {
  if (plan.tasks != 0) LoopNest(builder, kernel, plan).emit();
}

}  // namespace ferrite::cpu
