#pragma once
#include <cstdint>
#include <optional>

#include "cuda/traffic.h"
#include "cuda/tuning.h"

namespace ferrite::cuda {

/// The sizes that a variant is tuned for, where the kernel's own are symbolic.
struct RowHints {
  /// No row is longer. Without it, rows may have any length.
  std::optional<int64_t> longest;
  /// About how many rows there are. Without it, enough to fill the machine.
  std::optional<int64_t> count;
};

/// Chooses the schedules of one kernel whose vectors lie along its inner axes. In order of preference, a row is held
/// in the registers of one block, is held packed in those of a cluster, or is looped over in each sweep.
class RowTuner {
 public:
  RowTuner(const Kernel& kernel, const Circumstances& given);

  [[nodiscard]] Schedule tune(const RowHints& hints) const;

 private:
  struct Rows {
    int64_t count;
    int64_t length;
  };

  [[nodiscard]] int64_t busy_threads() const;
  [[nodiscard]] bool fits_64_registers() const;
  [[nodiscard]] bool may_pack() const;
  [[nodiscard]] bool should_peel(int64_t length) const;
  [[nodiscard]] int64_t ideal_elements(const Schedule& schedule, const Rows& rows) const;
  [[nodiscard]] Schedule tune_folding() const;
  bool hold_in_block(Schedule& schedule, int64_t length, int64_t ideal_elements, int most_elements) const;
  bool hold_in_cluster(Schedule& schedule, const Rows& rows) const;
  void loop(Schedule& schedule, const Rows& rows) const;
  void fill_block(Schedule& schedule, const Rows& rows) const;
  void limit_registers(Schedule& schedule) const;
  [[nodiscard]] bool should_stage(const Schedule& schedule, int64_t length) const;

  const Kernel& kernel_;
  Circumstances given_;
  Traffic traffic_;
  Expr length_;
  int widest_;
  int unpeeled_width_;
  int sweeps_;
  bool is_ragged_ = false;  // rows start or end inside a vector
  bool is_light_;           // it has few loads, and none of 8 bytes
};

}  // namespace ferrite::cuda
