#pragma once
#include <cstdint>
#include <functional>
#include <span>

namespace ferrite {

/// Calls `body` on disjoint ranges that cover [begin, end), at once where ranges of at least `grain` allow.
using ParallelFor = void (*)(int64_t begin, int64_t end, int64_t grain, void (*body)(int64_t, int64_t, void*),
                             void* context);

struct ThreadPool {
  ParallelFor parallel_for = nullptr;
  int threads = 1;
};

/// Independent tasks.
struct Job {
  int64_t tasks;
  /// The fewest that are worth a thread.
  int64_t group;
  /// Whether each range costs so much to begin that no thread's share should be cut further.
  bool prefers_long_ranges;
};

/// Runs tasks [begin, end) of a job, and gives false if no later job may run.
using RunRange = std::function<bool(int job, int64_t begin, int64_t end)>;

/// Runs the jobs one after the other, in one parallel region. Each thread starts on a share of its own, and then helps
/// with the others', since cores differ in speed, and some are busy with other work. No thread waits for one that has
/// not started, so the pool may also run them in turn.
void run_in_turn(std::span<const Job> jobs, const ThreadPool& pool, const RunRange& run);

}  // namespace ferrite
