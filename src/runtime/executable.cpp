#include "runtime/executable.h"

#include <algorithm>
#include <utility>

#include "runtime/replayer.h"
#include "runtime/run.h"
#include "support/ranges.h"

namespace ferrite {

Executable::Executable(Program program, BuildKernel build)
    : program_(std::move(program)), build_(std::move(build)), code_(program_.kernels.size()) {}

Executable::~Executable() = default;

void Executable::allow_replay(const CanRecord& can_record) {
  if (!program_.may_replay) return;
  std::vector<Stretch> stretches = find_stretches(program_, can_record);
  if (stretches.empty()) return;
  int work_count = 0;
  for (const Stretch& stretch : stretches) {
    work_count += stretch.work_count;
    for (const Stretch::Step& step : stretch.body) spare_slots_ = std::max(spare_slots_, 1 + length(step.ports));
  }
  replayers_.resize(program_.instructions.size());
  for (Stretch& stretch : stretches) {
    std::unique_ptr<Replayer>& replayer = replayers_[stretch.begin];
    replayer = std::make_unique<Replayer>(std::move(stretch), work_count);
  }
}

const LoadedKernel& Executable::kernel(int number) const {
  Code& code = code_[number];
  if (const LoadedKernel* ready = code.ready.load(std::memory_order_acquire)) return *ready;
  // Threads that race each build it. A lock would stay locked in a process that is forked meanwhile.
  std::shared_ptr<const LoadedKernel> built = build_(program_.kernels[number]);
  const LoadedKernel* winner = nullptr;
  if (!code.ready.compare_exchange_strong(winner, built.get(), std::memory_order_acq_rel)) return *winner;
  code.owner = std::move(built);
  return *code.owner;
}

void Executable::run(Host& host) const {
  Run run(*this, host);
  const auto is_plain = [&](int at) { return replayers_.empty() || replayers_[at] == nullptr; };
  for (int at = 0; at < length(program_.instructions);) {
    if (!is_plain(at)) {
      at = replayers_[at]->perform(run);
    } else {
      at = run.is_cpu_launch(at) ? run.perform_cpu_launches(at, is_plain) : run.perform(at);
    }
  }
}

}  // namespace ferrite
