#pragma once
#include <cstdint>
#include <vector>

#include "kernel/dependence.h"

namespace ferrite::cuda {

/// A sum over a function of `x - centre` that can be taken in the sweep that finds the centre: see device/online.cuh.
struct OnlineSum {
  enum class Of : uint8_t { exponentials, deviations, squares };

  Of of;
  int reduction;
  int x;
  int centre;
};

/// The reductions of sweep `number`, if the sweep before can take them all and leave it nothing to do. Else none.
std::vector<OnlineSum> find_online_sums(const Kernel& kernel, const std::vector<Dependence>& dependences,
                                        const std::vector<Sweep>& sweeps, int number);

}  // namespace ferrite::cuda
