#include "cuda/tuning.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cuda/budgets.h"
#include "cuda/traffic.h"
#include "kernel/dependence.h"
#include "support/ranges.h"
#include "symbolic/division.h"

namespace ferrite::cuda {
namespace {

constexpr int kSmallBlockThreads = 128;
/// What a thread should have requested before it first waits in a loop over a column, where fewer threads run.
constexpr int kColumnBytesInFlight = 128;
/// An axis as short as a window's nine taps is given whole to one thread.
constexpr int kLongestWholeAxis = 9;
constexpr int64_t kTypicalColumns = 16384;

Schedule tune_flat(const Kernel& kernel, const Circumstances& given, const Traffic& traffic) {
  const int64_t points = typical(product(kernel.outer), kTypicalPoints);
  const int64_t busy = given.multiprocessors * kBusyThreads;
  int widest = widest_vector(traffic, given.aligned);
  if (points < busy) widest = std::min(widest, 4);
  const int width = points < widest ? 1 : choose_width(kernel, Axes::outer, widest);
  const int64_t vectors = points / width;

  const bool shares_work = traffic.shared_instructions > 2;
  int units = shares_work ? kMostUnits : kBytesInFlight / (width * bytes_per_point(traffic));
  units = limited(std::min<int64_t>(units, vectors / busy), 1, affordable_units(traffic, width, kMostUnits));

  int threads = vectors < busy ? kSmallBlockThreads : kBlockThreads;
  // Where a block spans whole rows, all units of a thread meet the same channels.
  if (units > 1 && traffic.shared_instructions > 0 && kernel.outer.back().is_constant()) {
    const int64_t row = kernel.outer.back().constant();
    const int64_t period = std::lcm(row / std::gcd(row, width), kWarpSize);
    if (period > 0 && period <= kRoomyBlockThreads) threads = static_cast<int>(period * divide_up(threads, period));
  }
  return {.kind = Schedule::Kind::flat, .threads = threads, .across = threads, .width = width, .units = units};
}

/// A thread transposes its tile in registers. A warp's tiles are near to a square, so that both directions use whole
/// sectors.
Schedule tune_tiles(const Kernel& kernel, const Circumstances& given, const Traffic& traffic, int axis) {
  const int64_t points = typical(product(kernel.outer), kTypicalPoints);
  const auto side = [&](const Expr& extent, int widest) {
    const bool is_short = extent.is_constant() && extent.constant() > 0 && extent.constant() <= kLongestWholeAxis;
    return is_short && given.aligned ? static_cast<int>(extent.constant()) : dividing_width(extent, widest);
  };
  int height = 1;
  int width = 1;
  for (int widest = widest_vector(traffic, given.aligned); widest >= 1; widest /= 2) {
    height = side(kernel.outer[axis], widest);
    width = side(kernel.outer.back(), widest);
    const int area = height * width;
    const bool fills_machine = points / area >= int64_t{given.multiprocessors} * kBlockThreads || widest <= 4;
    if (fills_machine && area * traffic.instructions <= kCodeBudget && area * traffic.loaded_bytes <= 256) break;
  }
  const auto squarest = static_cast<int64_t>(std::sqrt(1.0 * kWarpSize * height / width));
  const int64_t for_stores = kSectorBytes / (width * traffic.element_bytes);
  const int64_t in_row = typical(kernel.outer.back() / width, kTypicalRows);
  const int area = height * width;
  return {.kind = Schedule::Kind::tiles,
          .threads = points / area < given.multiprocessors * kBusyThreads ? kSmallBlockThreads : kBlockThreads,
          .across = power_of_two(std::min(std::max(squarest, for_stores), in_row), 1, kWarpSize),
          .width = width,
          .units = limited(kBytesInFlight / (area * bytes_per_point(traffic)), 1,
                           affordable_units(traffic, area, kMostUnits)),
          .tile_axis = axis,
          .tile_height = height};
}

}  // namespace

Schedule tune_pointwise(const Kernel& kernel, const Circumstances& given) {
  const Traffic traffic = measure_traffic(kernel);
  const std::optional<int> axis = find_transposed_axis(kernel);
  return axis ? tune_tiles(kernel, given, traffic, *axis) : tune_flat(kernel, given, traffic);
}

Schedule tune_columns(const Kernel& kernel, const Circumstances& given, const ColumnHints& hints) {
  const Traffic traffic = measure_traffic(kernel);
  const Expr count = product(kernel.inner);
  const int64_t length = hints.length.value_or(typical(count, 1));
  const int width =
      choose_width(kernel, Axes::outer, dividing_width(product(kernel.outer), widest_vector(traffic, given.aligned)));
  const int64_t vectors =
      std::max<int64_t>(1, hints.count.value_or(typical(product(kernel.outer), kTypicalColumns)) / width);
  const int64_t busy = given.multiprocessors * kBusyThreads;

  // A warp reads whole cache lines, or half ones if that leaves multiprocessors without a block.
  int across = limited(kLineBytes / (width * traffic.element_bytes), 1, kWarpSize);
  if (vectors / across < given.multiprocessors) across /= 2;
  across = power_of_two(std::min<int64_t>(across, vectors), 1, kWarpSize);

  // Threads split a column only as far as the machine needs more of them, since they must then combine their parts.
  const bool rereads = count_sweeps(kernel) > 1;
  const int most_held = std::max(1, most_held_elements(traffic) / width);
  // The narrower their accesses, the less each has in flight, and the more it takes.
  const int64_t threads = busy / 2 * limited(kVectorBytes / (width * bytes_per_point(traffic)), 1, 4);
  const int64_t wanted = std::max(threads / vectors, rereads ? divide_up(length, most_held) : 1);
  const int down = kernel.is_ordered() ? 1 : power_of_two(std::min(wanted, length / 2), 1, kRoomyBlockThreads / across);
  const int fewest_threads = vectors * down < busy ? 2 * kWarpSize : kBlockThreads;
  while (across * down < fewest_threads) across *= 2;

  const int64_t per_thread = divide_up(length, down);
  const int units = loop_units(traffic, width, per_thread, kColumnBytesInFlight);
  const bool holds =
      count.is_constant() &&
      per_thread <= (rereads ? most_held : std::max(units, affordable_units(traffic, width, kLongestWholeAxis)));
  return {.kind = Schedule::Kind::columns,
          .threads = across * down,
          .across = across,
          .width = width,
          .units = holds ? static_cast<int>(per_thread) : units,
          .looped = !holds};
}

}  // namespace ferrite::cuda
