#pragma once
#include <functional>

#include "cuda/shim/hooks.h"

namespace ferrite::cuda {

/// Runs `body` as each thread of the `blocks` from `first` on, which form a cluster, and throws if one faults or misses
/// a shuffle or barrier.
///
/// Each warp runs alone up to its next barrier, so a missing barrier gives a wrong answer every time. Every
/// barrier spans the cluster.
/// Without `cooperates`, the threads simply run one after the other.
void run_cluster(unsigned first, int blocks, int threads, bool cooperates, const std::function<void(Hooks*)>& body);

}  // namespace ferrite::cuda
