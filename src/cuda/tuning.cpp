#include "cuda/tuning.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "cuda/layout.h"
#include "cuda/traffic.h"
#include "kernel/dependence.h"
#include "support/ranges.h"
#include "symbolic/division.h"
#include "symbolic/translate.h"

namespace ferrite::cuda {
namespace {

constexpr int kBlockThreads = 256;
constexpr int kSmallBlockThreads = 128;
constexpr int kLargestBlockThreads = 1024;
/// The most threads of a block at which each may have 128 registers.
constexpr int kRoomyBlockThreads = 512;
/// Threads on each multiprocessor below which a thread gets less work, so that there are more of them.
constexpr int64_t kBusyThreads = 1024;

/// What a thread should have requested before it first waits. With kBusyThreads, that covers memory's latency.
constexpr int kBytesInFlight = 32;
/// The same in a loop, where fewer threads run, or some wait at a barrier.
constexpr int kRowBytesInFlight = 64;
constexpr int kColumnBytesInFlight = 128;
/// Each busy thread's share of the L1 cache, in which a long row waits for its next sweep.
constexpr int kCachedBytesPerThread = 224;
constexpr int kMostStagedBytes = 32 * 1024;
constexpr int kSectorBytes = 32;
constexpr int kLineBytes = 128;

/// Unrolling stops at about this many instructions, since compile time grows with them.
constexpr int kCodeBudget = 1024;
constexpr int kMostUnits = 4;
constexpr int kMostInnerUnits = 8;
/// An axis as short as a window's nine taps is given whole to one thread.
constexpr int kLongestWholeAxis = 9;
/// The most elements, and loaded values, that a thread keeps in registers across a reduction.
constexpr int kMostHeldElements = 32;
constexpr int kMostHeldValues = 64;

/// What symbolic sizes are tuned for.
constexpr int64_t kTypicalPoints = 1U << 21U;
constexpr int64_t kTypicalRows = 4096;
constexpr int64_t kTypicalLongRow = 8192;
constexpr int64_t kTypicalColumns = 16384;

int64_t typical(const Expr& count, int64_t at_least) {
  return std::max<int64_t>(1, count.is_constant() ? count.constant() : std::max(estimate(count), at_least));
}

int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

int limited(int64_t value, int least, int most) {
  return static_cast<int>(std::clamp<int64_t>(value, least, std::max(least, most)));
}

/// The least power of two that reaches `value`, within limits that are powers of two.
int power_of_two(int64_t value, int least, int most) {
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(limited(value, least, most))));
}

int dividing_width(const Expr& count, int widest) { return static_cast<int>(std::gcd(known_factor(count), widest)); }

int widest_vector(const Traffic& traffic, const Circumstances& given) {
  return given.aligned ? traffic.vector_width() : 1;
}

int bytes_per_point(const Traffic& traffic) { return std::max(traffic.loaded_bytes, traffic.element_bytes); }

int affordable_units(const Traffic& traffic, int points_per_unit, int most) {
  return limited(kCodeBudget / (points_per_unit * std::max(1, traffic.instructions)), 1, most);
}

int most_held_elements(const Traffic& traffic) {
  const int words = std::max(1, traffic.loads) * (traffic.element_bytes == 8 ? 2 : 1);
  return limited(kMostHeldValues / words, traffic.vector_width(), kMostHeldElements);
}

/// Units of a loop step, for `per_thread` vectors in all: as many as should be in flight, evened out over the steps.
int loop_units(const Traffic& traffic, int width, int64_t per_thread, int bytes_in_flight) {
  const int most = limited(bytes_in_flight / (width * bytes_per_point(traffic)), 1,
                           2 * affordable_units(traffic, width, kMostInnerUnits / 2));
  return static_cast<int>(divide_up(per_thread, divide_up(per_thread, most)));
}

Schedule tune_flat(const Kernel& kernel, const Circumstances& given, const Traffic& traffic) {
  const int64_t points = typical(product(kernel.outer), kTypicalPoints);
  const int64_t busy = given.multiprocessors * kBusyThreads;
  int widest = widest_vector(traffic, given);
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
  for (int widest = widest_vector(traffic, given); widest >= 1; widest /= 2) {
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
          .threads = kSmallBlockThreads,
          .across = power_of_two(std::min(std::max(squarest, for_stores), in_row), 1, kWarpSize),
          .width = width,
          .units = limited(kBytesInFlight / (area * bytes_per_point(traffic)), 1,
                           affordable_units(traffic, area, kMostUnits)),
          .tile_axis = axis,
          .tile_height = height};
}

/// Sets `across` and `units` so that the threads of a row hold its `vectors` with little waste, if they can.
bool hold_row(Schedule& schedule, const Kernel& kernel, const Traffic& traffic, int64_t vectors,
              int64_t ideal_elements) {
  constexpr double kWastePenalty = 3;
  const int most_elements = most_held_elements(traffic);
  const int vector_bytes = schedule.width * traffic.element_bytes;
  const bool has_long_runs = typical(kernel.inner.back(), kTypicalRows) * traffic.element_bytes > kSectorBytes;
  double best = std::numeric_limits<double>::infinity();
  for (int across = schedule.peeled ? kWarpSize : 1; across <= kRoomyBlockThreads;
       across += std::min(across, kWarpSize)) {
    const int64_t units = divide_up(vectors, across);
    const int64_t elements = units * schedule.width;
    if (elements > most_elements) continue;
    const double waste = 1 - (static_cast<double>(vectors) / static_cast<double>(units * across));
    double score = std::abs(std::log2(static_cast<double>(elements) / static_cast<double>(ideal_elements)));
    score += kWastePenalty * waste;
    if (has_long_runs) score += std::max(0.0, std::log2(1.0 * kSectorBytes / (across * vector_bytes)));
    if (score >= best) continue;
    best = score;
    schedule.across = across;
    schedule.units = static_cast<int>(units);
  }
  return std::isfinite(best);
}

/// Whether the threads of a row store runs so short that many end inside a sector, and a block's rows can do better.
bool should_stage(const Kernel& kernel, const Schedule& schedule, const Traffic& traffic) {
  const Expr count = product(kernel.inner);
  if (schedule.looped || !count.is_constant() || count.constant() < 2) return false;
  const int64_t elements = schedule.threads / schedule.across * count.constant();
  const int run_bytes = schedule.across * schedule.width * traffic.element_bytes;
  const bool splits_sectors = run_bytes < kSectorBytes || count.constant() * traffic.element_bytes % kSectorBytes != 0;
  if (!splits_sectors || run_bytes >= kLineBytes) return false;
  int64_t total = 0;
  for (int buffer : find_dense_outputs(kernel)) {
    const int64_t bytes = elements * byte_size(kernel.buffers[buffer].dtype);
    if (bytes % kVectorBytes != 0) return false;
    total += bytes;
  }
  return total > 0 && total <= kMostStagedBytes;
}

int count_sweeps(const Kernel& kernel) {
  const std::vector<Sweep> sweeps = plan_sweeps(kernel, find_dependences(kernel));
  return length(sweeps) - 1;
}

}  // namespace

Schedule tune_pointwise(const Kernel& kernel, const Circumstances& given) {
  const Traffic traffic = measure_traffic(kernel);
  const std::optional<int> axis = find_transposed_axis(kernel);
  return axis ? tune_tiles(kernel, given, traffic, *axis) : tune_flat(kernel, given, traffic);
}

Schedule tune_rows(const Kernel& kernel, const Circumstances& given) {
  const Traffic traffic = measure_traffic(kernel);
  const Expr count = product(kernel.inner);
  const int64_t length = given.longest_row.value_or(typical(count, kTypicalLongRow));
  const int64_t rows = typical(product(kernel.outer), std::max(kTypicalRows, kTypicalPoints / length));
  const int64_t busy = given.multiprocessors * kBusyThreads;
  const int widest = widest_vector(traffic, given);

  Schedule schedule{.kind = Schedule::Kind::rows};
  if (kernel.parts > 0) {
    schedule.width = dividing_width(count, widest);
    schedule.across = power_of_two(length / schedule.width, 1, 512);
    schedule.units = static_cast<int>(divide_up(length / schedule.width, schedule.across));
    schedule.threads = 512;
    schedule.prefetched = true;
    return schedule;
  }
  const std::optional<Expr> start = find_row_start(kernel);
  const bool is_ragged = start && std::min(dividing_width(count, widest), dividing_width(*start, widest)) < widest;
  schedule.peeled = is_ragged && length > kShortestPeeledRow && !kernel.is_ordered();
  schedule.width = schedule.peeled ? widest : choose_width(kernel, Axes::inner, dividing_width(count, widest));
  const int64_t vectors = std::max<int64_t>(1, length / schedule.width);

  // A little more than a pointwise thread takes, to spread the cost of combining.
  const int plenty = std::max(12, (kBytesInFlight + 8) / bytes_per_point(traffic));
  const int64_t ideal_elements = limited(rows * length / busy, schedule.width, plenty);
  const bool is_bounded = count.is_constant() || given.longest_row;
  const bool rereads = count_sweeps(kernel) > 1;
  const bool is_light = traffic.loads <= 2 && traffic.element_bytes < 8;
  // A single sweep has nothing to keep, so it is unrolled whole only where that is no more code than a loop step.
  const bool should_hold = rereads || length <= ideal_elements * kBlockThreads;
  if (!is_bounded || !should_hold || !hold_row(schedule, kernel, traffic, vectors, ideal_elements)) {
    schedule.looped = true;
    // The more threads share a row, the fewer rows are open at once, and the likelier a cache still has them.
    const int64_t for_cache = rereads ? length * traffic.loaded_bytes / kCachedBytesPerThread : 0;
    const int64_t wanted = std::max({busy / rows, for_cache, int64_t{kBlockThreads}});
    const int most = is_light ? kLargestBlockThreads : kRoomyBlockThreads;
    schedule.across = power_of_two(std::min(wanted, vectors / kMostUnits), kWarpSize, most);
    schedule.units = loop_units(traffic, schedule.width, divide_up(vectors, schedule.across), kRowBytesInFlight);
  }

  const int least_rows = std::max(1, kWarpSize / schedule.across);
  const int64_t spread_rows = rows / (2 * int64_t{given.multiprocessors});
  const auto rows_per_block = static_cast<unsigned>(limited(spread_rows, least_rows, kBlockThreads / schedule.across));
  schedule.threads = schedule.across * static_cast<int>(std::bit_floor(rows_per_block));
  if (schedule.looped && is_light && schedule.threads >= kBlockThreads) {
    schedule.resident = kLargestBlockThreads / schedule.threads;
  }
  schedule.staged = given.aligned && should_stage(kernel, schedule, traffic);
  return schedule;
}

Schedule tune_columns(const Kernel& kernel, const Circumstances& given) {
  const Traffic traffic = measure_traffic(kernel);
  const Expr count = product(kernel.inner);
  const int64_t length = typical(count, 1);
  const int width =
      choose_width(kernel, Axes::outer, dividing_width(product(kernel.outer), widest_vector(traffic, given)));
  const int64_t vectors = std::max<int64_t>(1, typical(product(kernel.outer), kTypicalColumns) / width);
  const int64_t busy = given.multiprocessors * kBusyThreads;

  // A warp reads whole cache lines, or half ones if that leaves multiprocessors without a block.
  int across = limited(kLineBytes / (width * traffic.element_bytes), 1, kWarpSize);
  if (vectors / across < given.multiprocessors) across /= 2;
  across = power_of_two(std::min<int64_t>(across, vectors), 1, kWarpSize);

  // Threads split a column only as far as the machine needs more of them, since they must then combine their parts.
  const bool rereads = count_sweeps(kernel) > 1;
  const int most_held = std::max(1, most_held_elements(traffic) / width);
  const int64_t wanted = std::max(busy / 2 / vectors, rereads ? divide_up(length, most_held) : 1);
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
