#include "cpu/reuse.h"

#include <algorithm>
#include <functional>
#include <ranges>
#include <set>

#include "support/ranges.h"

namespace ferrite::cpu {
namespace {

using Kind = Statement::Kind;

/// Rows on the stack should stay in the first-level cache, beside the input.
constexpr int64_t kStackBytes = 16384;
constexpr int kWorthKeeping = 10;
constexpr int kWorthTabulating = 6;
constexpr int64_t kTableBytes = 32768;

bool is_root(const Statement& statement) {
  return statement.kind == Kind::reduce || statement.kind == Kind::store || statement.kind == Kind::bind;
}

/// Those of `statements` that `is_wanted` or that a wanted one uses, except what only serves values that `is_given`.
std::vector<int> needed_among(const std::vector<int>& statements, const Plan& plan,
                              const std::function<bool(int)>& is_wanted,
                              const std::function<bool(int)>& is_given = {}) {
  std::set<int> used;
  std::vector<int> needed;
  for (const int at : statements | std::views::reverse) {
    if (!is_wanted(at) && (!used.contains(at) || (is_given && is_given(at)))) continue;
    needed.push_back(at);
    used.insert(plan.dependences[at].uses.begin(), plan.dependences[at].uses.end());
  }
  std::ranges::reverse(needed);
  return needed;
}

/// What computing `value` from scratch costs at each step along `axis`.
int full_cost(const Kernel& kernel, const Plan& plan, int value, int axis) {
  return cost_along(kernel, plan, needed_among(sequence(0, value + 1), plan, [&](int at) { return at == value; }),
                    axis);
}

class Keeper {
 public:
  Keeper(const Kernel& kernel, Plan& plan) : kernel_(&kernel), plan_(&plan) {}

  /// Walks back from the sweep's effects, and stops at each value that can be read instead.
  void prune(int sweep) {
    std::vector<int>& statements = plan_->sweeps[sweep].each_element;
    statements = needed_among(
        statements, *plan_, [&](int at) { return is_root(kernel_->body[at]); },
        [&](int at) { return try_to_restore(at, sweep); });
  }

 private:
  bool try_to_restore(int at, int sweep) {
    std::vector<KeptValue>& kept = plan_->kept;
    auto position = static_cast<int>(std::ranges::find(kept, at, &KeptValue::statement) - kept.begin());
    if (position == length(kept)) {
      const auto earlier = std::span(plan_->sweeps).first(sweep);
      const auto source =
          std::ranges::find_if(earlier, [&](const SweepPlan& each) { return contains(each.each_element, at); });
      if (source == earlier.end() || !is_worth_keeping(at) || !find_room(at)) return false;
      source->saves.push_back(position);
    }
    plan_->sweeps[sweep].restores.push_back(position);
    return true;
  }

  [[nodiscard]] bool is_worth_keeping(int at) const {
    // What is read back has a value for each lane, so a uniform one would change its shape.
    if (plan_->vector_axis && !plan_->dependences[at].varies_along(*plan_->vector_axis)) return false;
    return is_float(kernel_->body[at].dtype) && full_cost(*kernel_, *plan_, at, plan_->inner.back()) >= kWorthKeeping;
  }

  bool find_room(int at) {
    const DType dtype = kernel_->body[at].dtype;
    const Expr bytes = product(kernel_->inner) * byte_size(dtype);
    if (plan_->vector_axis == plan_->inner.back() && bytes.is_constant() &&
        stack_bytes_ + bytes.constant() <= kStackBytes) {
      stack_bytes_ += bytes.constant();
      plan_->kept.push_back({.statement = at});
      return true;
    }
    // Only the last sweep's stores are sure to come after every reader.
    const std::vector<int>& last_sweep = plan_->sweeps[plan_->sweeps.size() - 2].each_element;
    const auto store = std::ranges::find_if(last_sweep, [&](int each) { return can_hold(each, dtype); });
    if (store == last_sweep.end()) return false;
    plan_->kept.push_back({.statement = at, .store = *store});
    return true;
  }

  /// Whether `at` is a free store that gives each point an element of its own.
  [[nodiscard]] bool can_hold(int at, DType dtype) const {
    const Statement& store = kernel_->body[at];
    if (store.kind != Kind::store || store.dtype != dtype) return false;
    const auto shares_buffer = [&](const Statement& other) {
      return other.kind == Kind::store && other.slot == store.slot;
    };
    if (std::ranges::count_if(kernel_->body, shares_buffer) > 1) return false;
    if (std::ranges::any_of(plan_->kept, [&](const KeptValue& other) { return other.store == at; })) return false;
    const Shape extents = kernel_->axes();
    const bool is_scatter = store.accumulates() || plan_->dependences[at].uses.size() > store.operands.size();
    return !is_scatter && std::ranges::all_of(sequence(0, length(extents)), [&](int axis) {
      const Expr stride = stride_along(store.exprs[0], axis).value_or(0);
      return extents[axis] == 1 || (axis == plan_->vector_axis ? stride == 1 : stride != 0);
    });
  }

  const Kernel* kernel_;
  Plan* plan_;
  int64_t stack_bytes_ = 0;
};

int cost_of(const Statement& statement) {
  constexpr int kRandomCost = 40;
  if (statement.kind == Kind::constant || statement.kind == Kind::argument) return 0;
  if (statement.kind == Kind::random) return kRandomCost;
  return statement.kind == Kind::map ? cost(statement.op) : 1;
}

}  // namespace

int cost_along(const Kernel& kernel, const Plan& plan, const std::vector<int>& statements, int axis) {
  int total = 0;
  for (const int at : statements) total += plan.dependences[at].varies_along(axis) ? cost_of(kernel.body[at]) : 0;
  return total;
}

void keep_expensive_values(const Kernel& kernel, Plan& plan) {
  if (plan.inner.empty()) return;
  Keeper keeper(kernel, plan);
  for (int sweep = 1; sweep < length(plan.sweeps); ++sweep) keeper.prune(sweep);
}

void tabulate_column_values(const Kernel& kernel, int row_axis, int column_axis, Plan& plan) {
  const Expr& columns = kernel.outer[column_axis];
  if (!columns.is_constant()) return;
  int64_t bytes = 0;
  const auto try_to_tabulate = [&](int at) {
    const DType dtype = kernel.body[at].dtype;
    if (!is_float(dtype) || plan.dependences[at].varies_along(row_axis) ||
        bytes + (columns.constant() * byte_size(dtype)) > kTableBytes ||
        full_cost(kernel, plan, at, column_axis) < kWorthTabulating) {
      return false;
    }
    bytes += columns.constant() * byte_size(dtype);
    plan.tabulated.push_back(at);
    return true;
  };
  std::vector<int>& statements = plan.sweeps.front().before;
  const std::vector<int> all = statements;
  statements = needed_among(all, plan, [&](int at) { return is_root(kernel.body[at]); }, try_to_tabulate);
  plan.for_tables = needed_among(all, plan, [&](int at) { return contains(plan.tabulated, at); });
}

}  // namespace ferrite::cpu
