#pragma once
#include <cstdint>
#include <optional>

#include "cuda/schedule.h"
#include "kernel/kernel.h"

namespace ferrite::cuda {

/// What a schedule may rely on.
struct Circumstances {
  int multiprocessors;
  bool aligned;
  /// The most blocks of a cluster: 1 before Hopper.
  int largest_cluster;
};

/// The sizes that a variant is tuned for, where the kernel's own are symbolic.
struct ColumnHints {
  std::optional<int64_t> count;
  std::optional<int64_t> length;
};

/// Each gives the kind and the geometry. They follow rules rather than timings, so that results are repeatable.
Schedule tune_pointwise(const Kernel& kernel, const Circumstances& given);
Schedule tune_columns(const Kernel& kernel, const Circumstances& given, const ColumnHints& hints);

}  // namespace ferrite::cuda
