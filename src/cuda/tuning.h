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
  /// For rows of symbolic length: the most elements that one has, if that is limited.
  std::optional<int64_t> longest_row;
};

/// Rows of at least this many elements are peeled, where they could not be wide otherwise.
inline constexpr int64_t kShortestPeeledRow = 512;

/// Each gives the kind and the geometry. They follow rules rather than timings, so that results are repeatable.
Schedule tune_pointwise(const Kernel& kernel, const Circumstances& given);
Schedule tune_rows(const Kernel& kernel, const Circumstances& given);
Schedule tune_columns(const Kernel& kernel, const Circumstances& given);

}  // namespace ferrite::cuda
