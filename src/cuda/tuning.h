#pragma once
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

/// Each gives the kind and the geometry. They follow rules rather than timings, so that results are repeatable.
Schedule tune_pointwise(const Kernel& kernel, const Circumstances& given);
Schedule tune_columns(const Kernel& kernel, const Circumstances& given);

}  // namespace ferrite::cuda
