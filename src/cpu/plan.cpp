#include "cpu/plan.h"

#include <algorithm>
#include <bit>
#include <map>

#include "cpu/reuse.h"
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
/// The side of a tile that is transposed. A tile of f32 takes half of a small first-level cache.
constexpr int64_t kTransposeTile = 64;
constexpr int64_t kManyRows = 4;
constexpr int kMostTransposed = 4;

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
    if (kernel_->inner.empty() && outer.size() >= 2) {
      const int columns = outer.back();
      choose_transposed_accesses(outer);
      const int rows = outer[outer.size() - 2];
      if (estimate(extents_[rows]) >= kManyRows) tabulate_column_values(*kernel_, rows, columns, plan_);
    }
    choose_widths();
    cut_into_tasks(outer);
    std::erase_if(plan_.sweeps.front().before, [&](int at) { return contains(plan_.transposed, at); });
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

  /// How many registers each value takes. More hide more latency, and take longer to compile.
  [[nodiscard]] int choose_registers(const std::vector<int>& statements, int axis, int native) const {
    constexpr int kShortBody = 8;
    constexpr int kLongBody = 100;
    const auto has = [&](Kind kind) {
      return std::ranges::any_of(statements, [&](int at) {
        return kernel_->body[at].kind == kind && (kind == Kind::reduce || plan_.dependences[at].varies_along(axis));
      });
    };
    const int cost = cost_along(*kernel_, plan_, statements, axis);
    if (cost > kLongBody) return cost > 2 * kLongBody ? 1 : 2;
    // Wide masks are packed and unpacked where there are no mask registers.
    if (has(Kind::in_range)) return 2;
    // A scan's shuffles would cross between registers.
    if (has(Kind::scan) && !is_outer(axis)) return 1;
    // Going down columns, memory is the faster the more of each row is read at once.
    if (is_outer(axis) && !kernel_->inner.empty()) return cost <= kShortBody ? 8 : 4;
    // A symbolic row may well be short. A symbolic axis that is alone is all the work there is.
    const Expr& extent = extents_[axis];
    const bool is_long = extent.is_constant() ? extent.constant() >= int64_t{16} * native : extents_.size() == 1;
    const bool is_chain = has(Kind::reduce) || cost > kShortBody;
    return is_long && is_chain ? 4 : 2;
  }

  [[nodiscard]] int choose_width(const std::vector<int>& statements, int axis) const {
    const int native = native_lanes(statements, axis);
    const int width = std::min(choose_registers(statements, axis, native) * native, kMostLanes);
    const Expr& extent = extents_[axis];
    if (!extent.is_constant()) return width;
    return static_cast<int>(std::bit_floor(static_cast<uint64_t>(std::clamp<int64_t>(extent.constant(), 1, width))));
  }

  void choose_widths() {
    if (!plan_.vector_axis) return;
    const int axis = *plan_.vector_axis;
    const std::vector<int> everything =
        kernel_->inner.empty() ? plan_.sweeps.front().before : sequence(0, length(kernel_->body));
    plan_.tail_width = native_lanes(everything, axis);
    if (is_outer(axis)) {
      plan_.width = choose_width(everything, axis);
      return;
    }
    for (SweepPlan& sweep : plan_.sweeps) sweep.width = choose_width(sweep.each_element, axis);
  }

  /// Takes the axis along which most of the strided accesses are contiguous, and makes its loop the last but one.
  void choose_transposed_accesses(std::vector<int>& outer) {
    const auto fills_a_block = [&](int axis) { return estimate(extents_[axis]) >= kTransposeBlock; };
    const int columns = outer.back();
    if (!fills_a_block(columns)) return;
    std::map<int, std::vector<int>> contiguous_along;
    for (int at = 0; at < length(kernel_->body); ++at) {
      const Statement& access = kernel_->body[at];
      // Masks and bound indices are the uses that are not operands.
      if (!is_access(access) || access.accumulates() || plan_.dependences[at].uses.size() > access.operands.size())
        continue;
      if (estimate(stride_along(access.exprs[0], columns).value_or(0)) < kTransposeBlock) continue;
      for (const int axis : outer) {
        if (fills_a_block(axis) && stride_along(access.exprs[0], axis) == 1) contiguous_along[axis].push_back(at);
      }
    }
    if (contiguous_along.empty()) return;
    const auto& [rows, accesses] =
        *std::ranges::max_element(contiguous_along, {}, [](const auto& each) { return each.second.size(); });
    plan_.transposed.assign(accesses.begin(), accesses.begin() + std::min(length(accesses), kMostTransposed));
    move_to_back(outer, rows);
    move_to_back(outer, columns);
  }

  [[nodiscard]] int64_t tile_of(int axis, const std::vector<int>& outer) const {
    const bool transposes = !plan_.transposed.empty();
    if (axis != plan_.vector_axis) return transposes && axis == outer[outer.size() - 2] ? kTransposeTile : 1;
    if (transposes) return kTransposeTile;
    if (!plan_.inner.empty()) return plan_.width;
    // A table serves a run of rows, so rows stay whole.
    return plan_.tabulated.empty() ? kPointwiseTile : std::max(kPointwiseTile, extents_[axis].constant());
  }

  void cut_into_tasks(const std::vector<int>& outer) {
    Expr points = 1;
    for (const int axis : outer) {
      const Expr& extent = extents_[axis];
      OuterLoop loop{.axis = axis, .tile = tile_of(axis, outer)};
      const bool absorbs_rest = axis == plan_.vector_axis && extent.is_constant() && extent.constant() >= loop.tile;
      loop.count = absorbs_rest ? extent / loop.tile : ceil_div(extent, loop.tile);
      plan_.tasks = plan_.tasks * loop.count;
      if (loop.tile > 1) points = points * (loop.count == 1 ? extent : min(extent, loop.tile));
      plan_.outer.push_back(loop);
    }
    Expr work;
    for (const SweepPlan& sweep : plan_.sweeps) {
      if (!outer.empty()) work = work + cost_along(*kernel_, plan_, sweep.before, outer.back());
      if (!plan_.inner.empty())
        work = work + (product(kernel_->inner) * cost_along(*kernel_, plan_, sweep.each_element, plan_.inner.back()));
    }
    plan_.group = ceil_div(kWorkForAThread, max(points * work, 1));
  }

  const Kernel* kernel_;
  Processor processor_;
  Shape extents_;
  Plan plan_;
};

}  // namespace

Plan make_plan(const Kernel& kernel, const Processor& processor) { return Planner(kernel, processor).make(); }

}  // namespace ferrite::cpu
