#include "cuda/row_tuning.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "cuda/budgets.h"
#include "cuda/layout.h"
#include "kernel/dependence.h"

namespace ferrite::cuda {
namespace {

constexpr int kLargestBlockThreads = 1024;
/// Rows with no bound. With aligned addresses, all shorter ones have variants of their own.
constexpr int64_t kTypicalLongRow = 8192;
constexpr int64_t kTypicalHugeRow = int64_t{1} << 20;
/// Longer rows are peeled wherever they could not be wide otherwise.
constexpr int64_t kLongestNarrowRow = 512;
/// The threads that take the single elements at both ends of a peeled row.
constexpr int kPeelingThreads = 16;

/// What a thread should have requested before it first waits in a loop, where some threads wait at a barrier.
constexpr int kLoopBytesInFlight = 64;
/// Each busy thread's share of the L1 cache, in which a looped row waits for its next sweep.
constexpr int kCachedBytesPerThread = 224;
/// What a thread holds of a packed row: half of its 64 registers.
constexpr int kMostPackedBytes = 128;
/// What the L2 cache can be asked for ahead by each multiprocessor before that slows the loads down.
constexpr int kMostPrefetchedBytes = 48 * 1024;
constexpr int kMostStagedBytes = 32 * 1024;
constexpr int kMostRowsOfThread = 4;
constexpr int kMostGuards = 16;
constexpr int kMostLightInstructions = 96;

/// The greatest power of two within `value`, and within limits that are powers of two.
int whole_power_of_two(int64_t value, int least, int most) {
  return static_cast<int>(std::bit_floor(static_cast<unsigned>(limited(value, least, most))));
}

int64_t count_vectors(const Schedule& schedule, int64_t length) {
  return std::max<int64_t>(1, length / schedule.width);
}

}  // namespace

RowTuner::RowTuner(const Kernel& kernel, const Circumstances& given)
    : kernel_(kernel),
      given_(given),
      traffic_(measure_traffic(kernel)),
      length_(product(kernel.inner)),
      widest_(widest_vector(traffic_, given.aligned)),
      unpeeled_width_(choose_width(kernel, Axes::inner, dividing_width(length_, widest_))),
      sweeps_(count_sweeps(kernel)),
      is_light_(traffic_.loads <= 2 && traffic_.element_bytes < 8) {
  const std::optional<Expr> start = find_row_start(kernel);
  is_ragged_ = start && std::min(dividing_width(length_, widest_), dividing_width(*start, widest_)) < widest_;
}

Schedule RowTuner::tune(const RowHints& hints) const {
  if (kernel_.parts > 0) return tune_folding();
  const int64_t length = hints.longest.value_or(typical(length_, given_.aligned ? kTypicalHugeRow : kTypicalLongRow));
  const int64_t plenty = std::max(kTypicalRows, kTypicalPoints * kMostRowsOfThread / length);
  const Rows rows{.count = hints.count.value_or(typical(product(kernel_.outer), plenty)), .length = length};

  Schedule schedule{.kind = Schedule::Kind::rows, .peeled = should_peel(length)};
  schedule.width = schedule.peeled ? widest_ : unpeeled_width_;
  const int64_t ideal = ideal_elements(schedule, rows);
  // A single sweep has nothing to keep, so it is unrolled whole only where that is no more code than a loop step.
  const bool should_hold = (length_.is_constant() || hints.longest) && (sweeps_ > 1 || length <= ideal * kBlockThreads);
  // A symbolic row may fill only half of its tile. Packed, it skips the rest, and threads hold twice as much.
  const bool prefers_packed =
      hints.longest && length * traffic_.loaded_bytes >= int64_t{kBlockThreads} * kMostPackedBytes;
  if (should_hold && prefers_packed && is_light_ && hold_in_cluster(schedule, rows)) return schedule;
  if (should_hold && hold_in_block(schedule, length, ideal, most_held_elements(traffic_))) {
    fill_block(schedule, rows);
    limit_registers(schedule);
    schedule.staged = given_.aligned && should_stage(schedule, length);
  } else if (!should_hold || !hold_in_cluster(schedule, rows)) {
    loop(schedule, rows);
  }
  return schedule;
}

int64_t RowTuner::busy_threads() const { return given_.multiprocessors * kBusyThreads; }

bool RowTuner::fits_64_registers() const { return is_light_ && traffic_.instructions <= kMostLightInstructions; }

/// A scan cannot be computed anew a vector at a time, and a gather's indices would take more registers than its data.
bool RowTuner::may_pack() const { return given_.aligned && !kernel_.is_ordered() && !traffic_.gathers; }

bool RowTuner::should_peel(int64_t length) const {
  if (!is_ragged_ || kernel_.is_ordered()) return false;
  if (length > kLongestNarrowRow) return true;
  // A short row gains only over accesses of less than a word, and only if its vectors keep the threads busy.
  const int64_t vectors = length / widest_;
  return unpeeled_width_ * traffic_.element_bytes < 4 && vectors > 0 &&
         5 * vectors >= 4 * divide_up(vectors, kPeelingThreads) * kPeelingThreads;
}

/// Of one row, in one thread.
int64_t RowTuner::ideal_elements(const Schedule& schedule, const Rows& rows) const {
  // A little more than a pointwise thread takes, to spread the cost of combining.
  int plenty = std::max(12, (kBytesInFlight + 8) / bytes_per_point(traffic_));
  if (schedule.width == 1 && !kernel_.is_ordered()) {
    // Each element has a guard and weights of its own, which several rows can share.
    plenty = 8;
  } else if (sweeps_ > 1 && (schedule.peeled || !length_.is_constant())) {
    // The ends of a peeled row are one more cost to spread, and a shorter row leaves the last units idle.
    plenty += plenty / 2;
  }
  return limited(rows.count * rows.length / busy_threads(), schedule.width, plenty);
}

/// One block runs on each multiprocessor, and has all of its registers for the rows and the totals.
Schedule RowTuner::tune_folding() const {
  const int64_t length = length_.constant();
  Schedule schedule{.kind = Schedule::Kind::rows, .width = unpeeled_width_};
  const int ideal = limited(kLoopBytesInFlight / bytes_per_point(traffic_), schedule.width, 16);
  const auto fewest = static_cast<int>(divide_up(count_vectors(schedule, length), kRoomyBlockThreads));
  // Nothing is staged here, so a short row of narrow accesses takes enough threads to store in runs.
  const int of_one_row = schedule.width < widest_ ? limited(length / 4, 3, ideal) : ideal;
  hold_in_block(schedule, length, of_one_row, std::max(fewest * schedule.width, ideal + (ideal / 2)));
  const int elements = schedule.units * schedule.width;
  schedule.rows = whole_power_of_two(ideal / elements, 1, kernel_.is_ordered() ? 1 : kMostRowsOfThread);
  schedule.threads = schedule.across * whole_power_of_two(kRoomyBlockThreads / schedule.across, 1, kRoomyBlockThreads);
  schedule.prefetched = schedule.threads * schedule.rows * elements * traffic_.loaded_bytes <= kMostPrefetchedBytes;
  return schedule;
}

/// Sets `across` and `units` so that the threads of a row hold it with little waste, if they can.
bool RowTuner::hold_in_block(Schedule& schedule, int64_t length, int64_t ideal_elements, int most_elements) const {
  constexpr double kWastePenalty = 3;
  constexpr double kTie = 1e-6;
  const int64_t vectors = count_vectors(schedule, length);
  const int vector_bytes = schedule.width * traffic_.element_bytes;
  const int64_t run = kernel_.inner.back().is_constant() ? kernel_.inner.back().constant() : length;
  const bool has_long_runs = run * traffic_.element_bytes > kSectorBytes;
  double best = std::numeric_limits<double>::infinity();
  for (int across = schedule.peeled ? kPeelingThreads : 1; across <= kRoomyBlockThreads;
       across += std::min(across, kWarpSize)) {
    const int64_t units = divide_up(vectors, across);
    const int64_t elements = units * schedule.width;
    if (elements > most_elements) continue;
    const double waste = 1 - (static_cast<double>(vectors) / static_cast<double>(units * across));
    double score = std::abs(std::log2(static_cast<double>(elements) / static_cast<double>(ideal_elements)));
    score += kWastePenalty * waste;
    if (has_long_runs) score += std::max(0.0, std::log2(1.0 * kSectorBytes / (across * vector_bytes)));
    if (score > best - kTie) continue;
    best = score;
    schedule.across = across;
    schedule.units = static_cast<int>(units);
  }
  return std::isfinite(best);
}

/// Several small blocks on a multiprocessor beat one large one, since some load while others compute.
bool RowTuner::hold_in_cluster(Schedule& schedule, const Rows& rows) const {
  const int vector_bytes = schedule.width * traffic_.loaded_bytes;
  if (!may_pack() || schedule.width < widest_ || vector_bytes == 0 || vector_bytes > kMostPackedBytes) return false;
  const int64_t vectors = count_vectors(schedule, rows.length);
  const int most_units = std::min(kMostPackedBytes / vector_bytes, 4 * affordable_units(traffic_, schedule.width, 2));
  const int most_threads = fits_64_registers() ? kLargestBlockThreads : kRoomyBlockThreads;
  if (vectors > int64_t{most_units} * most_threads * given_.largest_cluster) return false;

  // Few rows are spread wider, to reach more multiprocessors.
  const int64_t for_machine =
      std::min({busy_threads() / rows.count, vectors / 2, int64_t{kRoomyBlockThreads} * given_.largest_cluster});
  const int64_t sharers = std::max(divide_up(vectors, most_units), for_machine);
  schedule.threads = power_of_two(divide_up(sharers, given_.largest_cluster), kBlockThreads, most_threads);
  schedule.across = schedule.threads;
  schedule.cluster = static_cast<int>(divide_up(sharers, schedule.threads));
  schedule.units = static_cast<int>(divide_up(vectors, int64_t{schedule.cluster} * schedule.threads));
  schedule.resident = most_threads / schedule.threads;
  schedule.packed = true;
  return true;
}

void RowTuner::loop(Schedule& schedule, const Rows& rows) const {
  const int64_t vectors = count_vectors(schedule, rows.length);
  // The more threads share a row, the fewer rows are open at once, and the likelier a cache still has them.
  const int64_t for_cache = traffic_.rereads ? rows.length * traffic_.loaded_bytes / kCachedBytesPerThread : 0;
  const int64_t wanted =
      std::min(std::max({busy_threads() / rows.count, for_cache, int64_t{kBlockThreads}}), vectors / kMostUnits);
  const bool may_cluster = given_.largest_cluster > 1 && !kernel_.is_ordered() && wanted > kLargestBlockThreads;
  schedule.looped = true;
  schedule.across =
      power_of_two(wanted, kWarpSize, is_light_ && !may_cluster ? kLargestBlockThreads : kRoomyBlockThreads);
  if (may_cluster) schedule.cluster = power_of_two(wanted / schedule.across, 1, given_.largest_cluster);
  schedule.units = loop_units(traffic_, schedule.width, divide_up(vectors, int64_t{schedule.across} * schedule.cluster),
                              kLoopBytesInFlight);
  fill_block(schedule, rows);
  if (is_light_ && schedule.threads >= kBlockThreads) schedule.resident = kLargestBlockThreads / schedule.threads;
}

/// Sets how many rows a thread and a block take.
void RowTuner::fill_block(Schedule& schedule, const Rows& rows) const {
  const int elements = schedule.units * schedule.width;
  const bool is_plain = schedule.width == widest_ && !schedule.peeled;
  if (!schedule.looped && !is_plain && !kernel_.is_ordered()) {
    int64_t for_memory = (kLoopBytesInFlight - 8) / (elements * std::max(2, bytes_per_point(traffic_)));
    // In a row of symbolic length each vector has a guard, which must last through all sweeps.
    if (!length_.is_constant() && sweeps_ > 1)
      for_memory = std::min<int64_t>({for_memory, 2, kMostGuards / schedule.units});
    schedule.rows = whole_power_of_two(std::min(for_memory, rows.count * schedule.across / (2 * busy_threads())), 1,
                                       affordable_units(traffic_, elements, kMostRowsOfThread));
  }
  const int64_t spread = rows.count / (2 * int64_t{given_.multiprocessors});
  schedule.threads = schedule.across * whole_power_of_two(spread, std::max(1, kWarpSize / schedule.across),
                                                          kBlockThreads / schedule.across);
}

/// Given all registers, the assembler loads every weight ahead, and too few threads fit on a multiprocessor.
void RowTuner::limit_registers(Schedule& schedule) const {
  if (!may_pack() || !fits_64_registers() || traffic_.loads != 1 || traffic_.weights == 0 || !traffic_.rereads ||
      kernel_.has(Statement::Kind::random)) {
    return;
  }
  schedule.resident = std::min(kLargestBlockThreads / schedule.threads, 16);
  schedule.packed = schedule.rows == 1 && schedule.width == widest_ && schedule.units > 2;
}

/// Whether the threads of a row store runs so short that many end inside a sector, and a block's rows can do better.
bool RowTuner::should_stage(const Schedule& schedule, int64_t length) const {
  // At a symbolic length staging takes more arithmetic, which only the most scattered stores make up for.
  const bool is_scattered = schedule.width == 1 && schedule.across <= 4 && length > 4;
  if (length < 2 || (!length_.is_constant() && !is_scattered)) return false;
  const int run_bytes = schedule.across * schedule.width * traffic_.element_bytes;
  const bool splits_sectors = run_bytes < kSectorBytes || length * traffic_.element_bytes % kSectorBytes != 0;
  if (!splits_sectors || run_bytes >= kLineBytes) return false;
  int64_t total = 0;
  for (int buffer : find_dense_outputs(kernel_)) {
    const int64_t column_bytes = int64_t{schedule.down()} * schedule.rows * byte_size(kernel_.buffers[buffer].dtype);
    if (column_bytes * known_factor(length_) % kVectorBytes != 0) return false;
    total += column_bytes * length;
  }
  return total > 0 && total <= kMostStagedBytes;
}

}  // namespace ferrite::cuda
