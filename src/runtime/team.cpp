#include "runtime/team.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <limits>
#include <thread>
#include <vector>

#include "support/ranges.h"

namespace ferrite {
namespace {

constexpr int kCacheLineBytes = 64;
/// A share is taken half at a time, down to this fraction of it.
constexpr int64_t kFinestCut = 8;
/// Some tens of microseconds, after which a thread that is waited for may have lost its core.
constexpr int kPatience = 1000;

int count_shares(const Job& job, int threads) {
  return static_cast<int>(
      std::clamp<int64_t>((job.tasks + job.group - 1) / std::max<int64_t>(job.group, 1), 1, threads));
}

void pause() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  asm volatile("isb");
#endif
}

class Team {
 public:
  Team(std::span<const Job> jobs, int size, const RunRange& run)
      : jobs_(jobs), size_(size), run_(&run), taken_(jobs.size() * size), finished_(jobs.size()) {}

  void work(int member) {
    for (int job = 0; job < length(jobs_) && job <= last_job_.load(std::memory_order_relaxed); ++job) {
      if (member < count_shares(jobs_[job], size_)) help(job, member);
      // The pool itself waits for the last.
      if (job + 1 < length(jobs_)) wait_for(job, member);
    }
  }

  void rethrow() const {
    if (thrown_) std::rethrow_exception(thrown_);
  }

 private:
  struct alignas(kCacheLineBytes) Counter {
    std::atomic<int64_t> value;
  };

  void help(int job, int member) {
    const int shares = count_shares(jobs_[job], size_);
    int64_t finished = 0;
    for (int k = 0; k < shares; ++k) finished += work_on_share(job, (member + k) % shares, shares);
    if (finished > 0) finished_[job].value.fetch_add(finished, std::memory_order_acq_rel);
  }

  int64_t work_on_share(int job, int share, int shares) {
    const auto [tasks, group, prefers_long_ranges] = jobs_[job];
    const int64_t first = tasks * share / shares;
    const int64_t count = (tasks * (share + 1) / shares) - first;
    const int64_t shortest = prefers_long_ranges ? count : std::max({count / kFinestCut, group, int64_t{1}});
    std::atomic<int64_t>& taken = taken_[(job * size_) + share].value;
    int64_t finished = 0;
    for (int64_t from = taken.load(std::memory_order_relaxed); from < count;) {
      const int64_t left = count - from;
      const int64_t to = from + (left < 2 * shortest ? left : left / 2);
      if (!taken.compare_exchange_weak(from, to, std::memory_order_relaxed)) continue;
      if (!run(job, first + from, first + to)) last_job_.store(job, std::memory_order_relaxed);
      finished += to - from;
      from = to;
    }
    return finished;
  }

  /// The others would wait for ever for a thread that an exception took away.
  bool run(int job, int64_t begin, int64_t end) {
    try {
      return (*run_)(job, begin, end);
    } catch (...) {
      if (!has_thrown_.test_and_set()) thrown_ = std::current_exception();
      return false;
    }
  }

  void wait_for(int job, int member) {
    for (int spins = 0; finished_[job].value.load(std::memory_order_acquire) < jobs_[job].tasks;) {
      if (spins++ < kPatience) {
        pause();
      } else {
        spins = 0;
        help(job, member);
        std::this_thread::yield();
      }
    }
  }

  std::span<const Job> jobs_;
  int size_;
  const RunRange* run_;
  std::vector<Counter> taken_;     // by job and share
  std::vector<Counter> finished_;  // by job
  std::atomic<int> last_job_ = std::numeric_limits<int>::max();
  std::exception_ptr thrown_;
  std::atomic_flag has_thrown_;
};

}  // namespace

void run_in_turn(std::span<const Job> jobs, const ThreadPool& pool, const RunRange& run) {
  int size = 1;
  for (const Job& job : jobs) size = std::max(size, count_shares(job, pool.threads));
  if (size == 1) {
    for (int job = 0; job < length(jobs) && run(job, 0, jobs[job].tasks);) ++job;
    return;
  }
  Team team(jobs, size, run);
  const auto work = [](int64_t member, int64_t /*end*/, void* context) {
    static_cast<Team*>(context)->work(static_cast<int>(member));
  };
  pool.parallel_for(0, size, 1, work, &team);
  team.rethrow();
}

}  // namespace ferrite
