#include "cuda/traffic.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "cuda/layout.h"
#include "cuda/schedule.h"
#include "cuda/writer.h"
#include "kernel/dependence.h"
#include "support/ranges.h"

namespace ferrite::cuda {
namespace {

using Kind = Statement::Kind;

constexpr int kLineBytes = 128;
/// A multiprocessor looks up one cache line a cycle, and its share of memory delivers one in about ten. Half of those
/// lookups are granted.
constexpr double kLookupsPerLine = 5;
/// Scattered stores are worse than scattered loads: L1 does not merge them.
constexpr double kStorePenalty = 4;
constexpr int kRandomInstructions = 14;

/// A fold reaches memory only once for many rows.
bool is_access(const Kernel& kernel, const Statement& statement) {
  return statement.kind == Kind::load || (statement.kind == Kind::store && !kernel.is_fold(statement));
}

/// Counts the cache lines that a warp looks up for each of its threads' points.
class LookupModel {
 public:
  LookupModel(const Kernel& kernel, Axes axes, int width)
      : kernel_(kernel),
        width_(width),
        last_axis_(length(axes == Axes::outer ? kernel.outer : kernel.axes()) - 1),
        first_lane_(coordinates(axes, 0)),
        last_lane_(coordinates(axes, width - 1)) {}

  double lookups(const std::vector<Dependence>& dependences) {
    double total = 0;
    for (int at = 0; at < length(kernel_.body); ++at) {
      const Statement& statement = kernel_.body[at];
      bool varies = std::ranges::any_of(dependences[at].uses, [&](int used) { return varies_[used]; });
      if (is_access(kernel_, statement)) {
        const bool is_irregular = statement.kind == Kind::load ? varies : has_varying_index(dependences[at]);
        total += access_lookups(statement, is_irregular);
      }
      for (const Expr& expr : statement.exprs) {
        const Expr first = place(expr, first_lane_);
        const Expr last = place(expr, last_lane_);
        varies |=
            statement.kind == Kind::in_range ? reduced_inequality(first) != reduced_inequality(last) : first != last;
      }
      varies_.push_back(varies);
    }
    return total;
  }

 private:
  [[nodiscard]] Index coordinates(Axes axes, int lane) const {
    const Shape& extents = axes == Axes::outer ? kernel_.outer : kernel_.inner;
    const Index located = locate(extents, Expr::index(Layout::kBlock, product(extents) + 2), width_, lane);
    Index all = identity_index(kernel_.axes());
    std::ranges::copy(located, all.begin() + (axes == Axes::outer ? 0 : length(kernel_.outer)));
    return all;
  }

  static Expr place(const Expr& expr, const Index& lane) {
    return substitute(expr, [&](const Atom& symbol) {
      return symbol.is_index() && symbol.id < length(lane) ? lane[symbol.id] : Expr(symbol);
    });
  }

  [[nodiscard]] bool has_varying_index(const Dependence& store) const {
    return std::ranges::any_of(store.uses, [&](int at) { return kernel_.body[at].kind == Kind::bind && varies_[at]; });
  }

  /// `is_irregular`: whether the mask or a bound index differs between the lanes of a vector.
  [[nodiscard]] double access_lookups(const Statement& access, bool is_irregular) const {
    const Expr first = place(access.exprs[0], first_lane_);
    const Expr span = place(access.exprs[0], last_lane_) - first;
    if (!is_irregular && span == 0 && width_ > 1) return 1.0 / width_;
    const bool is_consecutive = !is_irregular && span == width_ - 1;
    const auto merged = static_cast<double>(is_consecutive ? std::gcd(known_factor(first), width_) : 1);
    const Expr stride = is_consecutive && width_ > 1 ? 1 : stride_along(access.exprs[0], last_axis_).value_or(1);
    const double apart = stride.is_constant() ? std::abs(static_cast<double>(stride.constant())) : kLineBytes;
    const double lines =
        std::clamp(apart * width_ * byte_size(access.dtype) * kWarpSize / kLineBytes, 1.0, 1.0 * kWarpSize);
    const bool is_scattered_store = access.kind == Kind::store && merged < width_;
    return lines / merged * (is_scattered_store ? kStorePenalty : 1);
  }

  const Kernel& kernel_;
  int width_;
  int last_axis_;
  Index first_lane_;
  Index last_lane_;
  std::vector<bool> varies_;
};

/// The cache lines that come from or go to memory for one point of each thread of a warp.
double lines_moved(const Kernel& kernel, const std::vector<Dependence>& dependences) {
  const uint64_t all_axes = varying_axes(kernel);
  std::set<int> buffers;
  double bytes = 0;
  for (int at = 0; at < length(kernel.body); ++at) {
    const Statement& statement = kernel.body[at];
    if (is_access(kernel, statement) && dependences[at].axes == all_axes && buffers.insert(statement.slot).second) {
      bytes += byte_size(statement.dtype);
    }
  }
  return bytes * kWarpSize / kLineBytes;
}

bool rereads(const Kernel& kernel, const std::vector<Dependence>& dependences) {
  const uint64_t all_axes = varying_axes(kernel);
  std::set<int> loaded;
  for (const Sweep& sweep : plan_sweeps(kernel, dependences)) {
    for (int at : sweep.each_element) {
      if (kernel.body[at].kind == Kind::load && dependences[at].axes == all_axes && !loaded.insert(at).second)
        return true;
    }
  }
  return false;
}

}  // namespace

uint64_t varying_axes(const Kernel& kernel) {
  const Shape extents = kernel.axes();
  uint64_t axes = 0;
  for (size_t axis = 0; axis < extents.size(); ++axis) axes |= extents[axis] == 1 ? 0 : uint64_t{1} << axis;
  return axes;
}

int Traffic::vector_width() const { return std::clamp(kVectorBytes / element_bytes, 2, 8); }

Traffic measure_traffic(const Kernel& kernel) {
  const std::vector<Dependence> dependences = find_dependences(kernel);
  const uint64_t all_axes = varying_axes(kernel);
  const uint64_t last_axis = kernel.axes().empty() ? 0 : uint64_t{1} << (kernel.axes().size() - 1);
  Traffic traffic;
  for (int at = 0; at < length(kernel.body); ++at) {
    const Statement& statement = kernel.body[at];
    const uint64_t axes = dependences[at].axes;
    if (axes == 0) continue;
    int instructions = statement.kind == Kind::map ? cost(statement.op) : 1;
    if (statement.kind == Kind::random) instructions = kRandomInstructions;
    traffic.instructions += instructions;
    if (axes == last_axis && axes != all_axes) traffic.shared_instructions += instructions;
    if (statement.kind == Kind::load && (axes & last_axis) != 0 && axes != all_axes) ++traffic.weights;
    traffic.gathers |= statement.kind == Kind::bind && dependences[at].per_element;
    if (!is_access(kernel, statement) || axes != all_axes) continue;
    // Indices beside the data, as in pooling, should not narrow it to pairs.
    const int bytes = byte_size(statement.dtype);
    traffic.element_bytes = std::max(traffic.element_bytes, statement.dtype == DType::i64 ? bytes / 2 : bytes);
    if (statement.kind == Kind::load) {
      traffic.loaded_bytes += bytes;
      ++traffic.loads;
    }
  }
  traffic.rereads = rereads(kernel, dependences);
  return traffic;
}

int choose_width(const Kernel& kernel, Axes axes, int widest) {
  if (widest == 1) return 1;
  const std::vector<Dependence> dependences = find_dependences(kernel);
  const double budget = kLookupsPerLine * lines_moved(kernel, dependences);
  // A narrower vector shares less index arithmetic, so it has to win clearly.
  constexpr double kClearWin = 0.75;
  int best = widest;
  double fewest = LookupModel(kernel, axes, widest).lookups(dependences);
  for (int width = widest / 2; width >= 1 && fewest > budget; width /= 2) {
    const double lookups = LookupModel(kernel, axes, width).lookups(dependences);
    if (lookups >= kClearWin * fewest) continue;
    best = width;
    fewest = lookups;
  }
  return best;
}

std::optional<int> find_transposed_axis(const Kernel& kernel) {
  const int last = length(kernel.outer) - 1;
  const std::vector<Dependence> dependences = find_dependences(kernel);
  const uint64_t all_axes = varying_axes(kernel);
  for (int at = 0; at < length(kernel.body); ++at) {
    const Statement& statement = kernel.body[at];
    if (!is_access(kernel, statement) || dependences[at].axes != all_axes) continue;
    const std::optional<Expr> stride = stride_along(statement.exprs[0], last);
    if (!stride || *stride == 0 || *stride == 1) continue;
    for (int axis = 0; axis < last; ++axis) {
      if (stride_along(statement.exprs[0], axis) == 1) return axis;
    }
  }
  return std::nullopt;
}

}  // namespace ferrite::cuda
