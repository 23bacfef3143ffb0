#include "cpu/plan.h"

#include <algorithm>
#include <bit>
#include <map>

#include "cpu/kept_values.h"
#include "cpu/transpose.h"
#include "support/ranges.h"
#include "symbolic/division.h"
#include "symbolic/translate.h"

namespace ferrite::cpu {
namespace {

using Kind = Statement::Kind;

/// As much work as adding 32768 pairs of numbers, which is where eager starts to use threads.
constexpr int64_t kWorkForAThread = int64_t{4} * 32768;
/// Pieces of a long pointwise axis. Neighbouring pieces run as one loop, so they only need to be whole cache lines.
constexpr int64_t kPointwiseTile = 1024;
constexpr int64_t kTransposeRows = 32;
constexpr int64_t kTransposeColumns = 128;
constexpr int kMostTransposedLoads = 4;

bool is_access(const Statement& statement) { return statement.kind == Kind::load || statement.kind == Kind::store; }

void move_to_back(std::vector<int>& axes, int axis) {
  std::erase(axes, axis);
  axes.push_back(axis);
}

class Planner {
 public:
  Planner(const Kernel& kernel, const Processor& processor)
      : kernel_(&kernel), processor_(processor), extents_(kernel.axes()) {}

  Plan make() && {
    plan_.dependences = find_dependences(*kernel_);
    for (Sweep& sweep : plan_sweeps(*kernel_, plan_.dependences)) {
      plan_.sweeps.push_back({.before = std::move(sweep.before), .each_element = std::move(sweep.each_element)});
    }
    std::vector<int> outer = axes_that_move(0, length(kernel_->outer));
    plan_.inner = axes_that_move(length(kernel_->outer), length(extents_));
    choose_vector_axis(outer);
    keep_expensive_values(*kernel_, plan_);
    choose_widths();
    if (kernel_->inner.empty()) choose_transposed_loads(outer);
    cut_into_tasks(outer);
    return std::move(plan_);
  }

 private:
  [[nodiscard]] std::vector<int> axes_that_move(int begin, int end) const {
    std::vector<int> axes = sequence(begin, end);
    std::erase_if(axes, [&](int axis) { return extents_[axis] == 1; });
    return axes;
  }

  [[nodiscard]] bool is_outer(int axis) const { return axis < length(kernel_->outer); }

  /// The bytes that one point moves in accesses that are contiguous along `axis`, less those of the strided ones.
  [[nodiscard]] int contiguous_traffic(int axis) const {
    int bytes = 0;
    for (const Statement& statement : kernel_->body) {
      if (!is_access(statement) || !has_index(statement.exprs[0], axis)) continue;
      bytes += byte_size(statement.dtype) * (stride_along(statement.exprs[0], axis) == 1 ? 1 : -1);
    }
    return bytes;
  }

  void choose_vector_axis(const std::vector<int>& outer) {
    if (!outer.empty()) plan_.vector_axis = outer.back();
    if (plan_.inner.empty()) return;
    int best = plan_.inner.back();
    for (const int axis : plan_.inner) {
      if (contiguous_traffic(axis) > contiguous_traffic(best)) best = axis;
    }
    // Gathering across outer points beats folding the lanes of a row that does not even fill a vector.
    const int64_t row = estimate(extents_[best]);
    const bool has_tiny_rows = row < kTransposeBlock && !outer.empty() && estimate(extents_[outer.back()]) >= 2 * row;
    if (has_tiny_rows || reduces_columns(*kernel_)) return;
    plan_.vector_axis = best;
    move_to_back(plan_.inner, best);
  }

  /// The lanes of one register, for the widest type that `statements` spend their time on.
  [[nodiscard]] int native_lanes(const std::vector<int>& statements, int axis) const {
    int widest = 2;
    for (const int at : statements) {
      const Statement& statement = kernel_->body[at];
      if (!plan_.dependences[at].varies_along(axis)) continue;
      const bool is_data = is_access(statement) || is_float(statement.dtype);
      widest = std::max(widest, std::min(byte_size(statement.dtype), is_data ? 8 : 4));
    }
    return processor_.vector_bytes / widest;
  }

  [[nodiscard]] int cost_along(const std::vector<int>& statements, int axis) const {
    int total = 0;
    for (const int at : statements) total += plan_.dependences[at].varies_along(axis) ? cost_of(kernel_->body[at]) : 0;
    return total;
  }

  /// Two registers to a value hide most latencies. A short body that accumulates is one chain, and needs four; a long
  /// body has enough to do with one, and compiles in half the time.
  [[nodiscard]] int choose_width(const std::vector<int>& statements, int axis) const {
    constexpr int kShortBody = 8;
    constexpr int kLongBody = 160;
    const int cost = cost_along(statements, axis);
    const bool accumulates =
        std::ranges::any_of(statements, [&](int at) { return kernel_->body[at].kind == Kind::reduce; });
    const int native = native_lanes(statements, axis);
    const Expr& extent = extents_[axis];
    const bool is_long = is_outer(axis) || estimate(extent) >= int64_t{32} * native;
    int registers = cost > kLongBody ? 1 : 2;
    if (accumulates && is_long && (cost <= kShortBody || (is_outer(axis) && cost <= 4 * kShortBody))) registers = 4;
    const int width = std::min(registers * native, kMostLanes);
    if (!extent.is_constant()) return width;
    return static_cast<int>(std::bit_floor(static_cast<uint64_t>(std::clamp<int64_t>(extent.constant(), 1, width))));
  }

  void choose_widths() {
    if (!plan_.vector_axis) return;
    const int axis = *plan_.vector_axis;
    const std::vector<int> everything = sequence(0, length(kernel_->body));
    plan_.tail_width = native_lanes(everything, axis);
    if (is_outer(axis)) {
      plan_.width = choose_width(everything, axis);
      return;
    }
    for (SweepPlan& sweep : plan_.sweeps) sweep.width = choose_width(sweep.each_element, axis);
  }

  /// Takes the axis along which most of the strided loads are contiguous, and makes its loop the last but one.
  void choose_transposed_loads(std::vector<int>& outer) {
    const auto fills_a_block = [&](int axis) { return estimate(extents_[axis]) >= kTransposeBlock; };
    if (outer.size() < 2 || !fills_a_block(outer.back())) return;
    const int columns = outer.back();
    std::map<int, std::vector<int>> loads_along;
    for (int at = 0; at < length(kernel_->body); ++at) {
      const Statement& load = kernel_->body[at];
      if (load.kind != Kind::load || !plan_.dependences[at].uses.empty()) continue;
      const Expr stride = stride_along(load.exprs[0], columns).value_or(0);
      if (estimate(stride) < kTransposeBlock) continue;
      for (const int axis : outer) {
        if (fills_a_block(axis) && stride_along(load.exprs[0], axis) == 1) loads_along[axis].push_back(at);
      }
    }
    if (loads_along.empty()) return;
    const auto& [rows, loads] =
        *std::ranges::max_element(loads_along, {}, [](const auto& each) { return each.second.size(); });
    plan_.transposed_loads.assign(loads.begin(), loads.begin() + std::min(length(loads), kMostTransposedLoads));
    move_to_back(outer, rows);
    move_to_back(outer, columns);
  }

  void cut_into_tasks(const std::vector<int>& outer) {
    const bool transposes = !plan_.transposed_loads.empty();
    Expr points = 1;
    for (const int axis : outer) {
      const Expr& extent = extents_[axis];
      OuterLoop loop{.axis = axis};
      if (axis == plan_.vector_axis) {
        loop.tile = transposes ? kTransposeColumns : kPointwiseTile;
        if (!plan_.inner.empty()) loop.tile = plan_.width;
      } else if (transposes && axis == outer[outer.size() - 2]) {
        loop.tile = kTransposeRows;
      }
      const bool absorbs_rest = axis == plan_.vector_axis && extent.is_constant() && extent.constant() >= loop.tile;
      loop.count = absorbs_rest ? extent / loop.tile : ceil_div(extent, loop.tile);
      plan_.tasks = plan_.tasks * loop.count;
      if (loop.tile > 1) points = points * (loop.count == 1 ? extent : min(extent, loop.tile));
      plan_.outer.push_back(loop);
    }
    int per_point = 0;
    int per_element = 0;
    for (const SweepPlan& sweep : plan_.sweeps) {
      for (const int at : sweep.before) {
        const bool is_hoisted = !outer.empty() && !plan_.dependences[at].varies_along(outer.back());
        per_point += is_hoisted ? 0 : cost_of(kernel_->body[at]);
      }
      for (const int at : sweep.each_element) per_element += cost_of(kernel_->body[at]);
    }
    plan_.group = ceil_div(kWorkForAThread, max(points * (per_point + (per_element * product(kernel_->inner))), 1));
  }

  const Kernel* kernel_;
  Processor processor_;
  Shape extents_;
  Plan plan_;
};

}  // namespace

Plan make_plan(const Kernel& kernel, const Processor& processor) { return Planner(kernel, processor).make(); }

}  // namespace ferrite::cpu
