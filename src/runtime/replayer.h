#pragma once
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "runtime/address_history.h"
#include "runtime/recording.h"
#include "runtime/rehearsal.h"

namespace ferrite {

/// This process's counters.
struct ReplayCounts {
  int64_t recordings;
  int64_t replays;
  int64_t failures;
};

ReplayCounts replay_counts();

/// Runs one stretch of a program, from any thread: as a recording where it has one, and else plainly. It decides when
/// to record, and what to keep.
class Replayer {
 public:
  /// `program_work` is the work count of all the program's stretches.
  Replayer(Stretch stretch, int program_work);

  /// Returns the instruction that comes next.
  int perform(Run& run);

 private:
  struct Kept {
    Recording recording;
    int64_t last_use;
  };

  /// All that is known for one stream and one set of sizes.
  struct Case {
    std::shared_ptr<const Rehearsal> rehearsal;  // null if there is nothing to gain
    /// The libraries keep some of their state by thread.
    std::vector<std::thread::id> rehearsed_on;
    AddressHistory history;
    std::list<Kept> kept;  // the last used first
    int failures = 0;
    int64_t last_use = 0;
  };

  using Key = std::vector<int64_t>;

  std::optional<Key> key_of(Run& run, ReplayHost& host) const;
  void perform_plainly(Run& run) const;
  void release_prepared(Run& run) const;
  void perform_rehearsed(const Key& key, const Rehearsal& rehearsal, Run& run, ReplayHost& host);
  Passage prepare(const Rehearsal& rehearsal, Run& run, ReplayHost& host) const;

  // These need the lock.
  Case& case_of(const Key& key);
  bool replay(Case& known, const Passage& passage);
  bool record(Case& known, const Passage& passage);
  static void note_failure(Case& known);
  bool make_room();

  Stretch stretch_;
  int capacity_;

  std::mutex mutex_;
  std::map<Key, Case> cases_;
  int64_t calls_ = 0;
  /// In plain runs. Recording spends it and replaying earns it, so sizes that seldom return cost little.
  double credit_;
};

}  // namespace ferrite
