#include "runtime/replayer.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <utility>

#include "support/ranges.h"

namespace ferrite {
namespace {

// In plain runs.
constexpr double kRecordingCost = 4;
constexpr double kMostCredit = 16 * kRecordingCost;
constexpr double kCreditOfReplay = 0.75;
constexpr double kCreditOfMiss = 1.0 / 32;

/// The driver takes a few kilobytes for each node of a graph.
constexpr int kMostNodesOfProgram = 16384;
constexpr int kLeastCapacity = 8;
constexpr int kMostCapacity = 256;
/// A recording makes way only once it has been idle for this many times the capacity in calls. Otherwise a cycle that
/// is longer than the capacity would never hit.
constexpr int64_t kPatience = 16;
/// A recording may fail for a passing reason, such as another thread's call.
constexpr int kMostFailures = 3;
constexpr size_t kMostCases = 1024;
constexpr size_t kMostThreads = 256;

std::atomic<int64_t> recording_count = 0;
std::atomic<int64_t> replay_count = 0;
std::atomic<int64_t> failure_count = 0;

}  // namespace

ReplayCounts replay_counts() { return {recording_count, replay_count, failure_count}; }

Replayer::Replayer(Stretch stretch, int program_work)
    : stretch_(std::move(stretch)),
      capacity_(std::clamp(kMostNodesOfProgram / program_work, kLeastCapacity, kMostCapacity)),
      credit_(kMostCredit) {}

int Replayer::perform(Run& run) {
  ReplayHost* const host = run.host().replay_host(stretch_.device);
  const std::optional<Key> key = host != nullptr ? key_of(run, *host) : std::nullopt;
  if (!key) {
    perform_plainly(run);
    return stretch_.end;
  }
  std::unique_lock lock(mutex_);
  ++calls_;
  const Case& known = case_of(*key);
  const bool is_rehearsed = contains(known.rehearsed_on, std::this_thread::get_id());
  const std::shared_ptr<const Rehearsal> rehearsal = known.rehearsal;
  lock.unlock();

  if (is_rehearsed) {
    rehearsal ? perform_rehearsed(*key, *rehearsal, run, *host) : perform_plainly(run);
    return stretch_.end;
  }
  Rehearsal seen = rehearse(stretch_, run, *host);
  lock.lock();
  Case& changed = case_of(*key);
  if (changed.rehearsed_on.empty() && seen.is_worthwhile)
    changed.rehearsal = std::make_shared<const Rehearsal>(std::move(seen));
  if (changed.rehearsed_on.size() == kMostThreads) changed.rehearsed_on.erase(changed.rehearsed_on.begin());
  changed.rehearsed_on.push_back(std::this_thread::get_id());
  return stretch_.end;
}

std::optional<Replayer::Key> Replayer::key_of(Run& run, ReplayHost& host) const {
  Key key{std::bit_cast<int64_t>(run.host().stream(stretch_.device)), host.library_settings()};
  for (Register size : stretch_.sizes) key.push_back(run.registers()[size]);
  for (Slot slot : stretch_.forms) {
    const std::optional<ReplayHost::Appearance> found = host.inspect(slot);
    if (!found) return std::nullopt;
    key.push_back(found->form);
  }
  return key;
}

void Replayer::perform_plainly(Run& run) const {
  for (int at = stretch_.begin; at < stretch_.end; ++at) run.perform(at);
}

void Replayer::release_prepared(Run& run) const {
  for (int at = stretch_.begin; at < stretch_.end; ++at) {
    for (Slot slot : slots_made_by(run.program().instructions[at])) run.host().release(slot);
  }
}

void Replayer::perform_rehearsed(const Key& key, const Rehearsal& rehearsal, Run& run, ReplayHost& host) {
  Passage passage{};
  try {
    passage = prepare(rehearsal, run, host);
  } catch (const std::exception&) {
    // Plain launches may need less memory. Any other error comes again.
    release_prepared(run);
    perform_plainly(run);
    const std::scoped_lock lock(mutex_);
    note_failure(case_of(key));
    return;
  }
  std::unique_lock lock(mutex_);
  Case& known = case_of(key);
  const bool is_launched = replay(known, passage) || record(known, passage);
  lock.unlock();
  if (!is_launched) perform_body(passage);
  for (int at : stretch_.epilogue) run.perform(at);
}

Passage Replayer::prepare(const Rehearsal& rehearsal, Run& run, ReplayHost& host) const {
  const auto allocate = [&](int output, const auto& work) {
    if (output != Stretch::kNoOutput && host.hands_out(output)) return work();
    host.allocate_steadily(std::cref(work));
  };
  for (int k = 0; k < length(stretch_.kept_results); ++k) {
    const Stretch::KeptResult& result = stretch_.kept_results[k];
    allocate(result.output, [&] { host.build(result.slot, rehearsal.blueprints[k]); });
  }
  for (const Stretch::Preparation& step : stretch_.prologue) {
    const Instruction& instruction = run.program().instructions[step.at];
    const auto work = [&] { run.perform(step.at); };
    const bool allocates = std::holds_alternative<instruction::Allocate>(instruction) ||
                           std::holds_alternative<instruction::AllocateArena>(instruction);
    allocates ? allocate(step.output, work) : work();
  }
  const Registers& registers = run.registers();
  const auto locate = [&](const Stretch::Port& port) -> Extent {
    if (port.matrix != nullptr) return {registers(port.matrix->address), bytes_spanned(port.matrix->spec, registers)};
    const std::optional<ReplayHost::Appearance> found = host.inspect(port.slot);
    if (!found) fail("an operand of a library call has left its GPU");
    return found->memory;
  };
  return {&stretch_, &run, &host, &rehearsal.blueprints, mapped(stretch_.ports, locate)};
}

Replayer::Case& Replayer::case_of(const Key& key) {
  if (cases_.size() == kMostCases && !cases_.contains(key)) {
    cases_.erase(std::ranges::min_element(
        cases_, {}, [](const auto& entry) { return std::pair(!entry.second.kept.empty(), entry.second.last_use); }));
  }
  Case& found = cases_[key];
  found.last_use = calls_;
  return found;
}

bool Replayer::replay(Case& known, const Passage& passage) {
  const auto found = std::ranges::find_if(known.kept, [&](const Kept& kept) { return kept.recording.serves(passage); });
  if (found == known.kept.end()) return false;
  if (!found->recording.replay(passage)) {
    known.kept.erase(found);
    return false;
  }
  found->last_use = calls_;
  known.kept.splice(known.kept.begin(), known.kept, found);
  known.history.note_hit(passage);
  credit_ = std::min(credit_ + kCreditOfReplay, kMostCredit);
  ++replay_count;
  return true;
}

bool Replayer::record(Case& known, const Passage& passage) {
  credit_ = std::min(credit_ + kCreditOfMiss, kMostCredit);
  std::optional<Staging> staging = known.history.note_miss(passage);
  if (!staging || credit_ < kRecordingCost || !make_room()) return false;
  credit_ -= kRecordingCost;
  try {
    known.kept.push_front({Recording(passage, std::move(*staging)), calls_});
  } catch (const Error&) {
    note_failure(known);
    return false;
  }
  ++recording_count;
  return known.kept.front().recording.replay(passage);
}

void Replayer::note_failure(Case& known) {
  ++failure_count;
  if (++known.failures < kMostFailures) return;
  known.rehearsal = nullptr;
  known.kept.clear();
}

bool Replayer::make_room() {
  int count = 0;
  std::list<Kept>* idlest = nullptr;
  for (auto& [key, known] : cases_) {
    count += length(known.kept);
    if (!known.kept.empty() && (idlest == nullptr || known.kept.back().last_use < idlest->back().last_use))
      idlest = &known.kept;
  }
  if (idlest == nullptr || count < capacity_) return true;
  if (calls_ - idlest->back().last_use < kPatience * capacity_) return false;
  idlest->pop_back();
  return true;
}

}  // namespace ferrite
