#pragma once
#include <cstdint>
#include <vector>

#include "kernel/kernel.h"

namespace ferrite {

inline constexpr int kMaxAxes = 64;

/// What one statement's value, or a store's effect, depends on.
struct Dependence {
  std::vector<int> uses;     // operands, mask, and the `bind` of each bound index
  uint64_t axes = 0;         // bit k: it varies along `i<k>`
  bool per_element = false;  // it varies along an inner axis
  int depth = 0;             // how many reductions, one after the other, must end first; a reduction counts itself

  [[nodiscard]] bool varies_along(int axis) const { return ((axes >> axis) & 1U) != 0; }
};

std::vector<Dependence> find_dependences(const Kernel& kernel);

/// One sweep over the inner axes. All lists are in body order.
struct Sweep {
  /// Statements, stores too, that run once per outer point before the sweep. Their values stay available.
  std::vector<int> before;
  /// What runs for each element: the sweep's reductions and stores, and all per-element values that they need, also
  /// if an earlier sweep computed them. Empty in the last entry, which only finishes the outer point.
  std::vector<int> each_element;
};

/// The fewest sweeps that run `kernel`. Without inner axes, that is one entry with everything in `before`.
std::vector<Sweep> plan_sweeps(const Kernel& kernel, const std::vector<Dependence>& dependences);

/// How many of those visit the elements.
int count_sweeps(const Kernel& kernel);

/// Whether most of the traffic of a kernel with inner axes is contiguous along the last outer axis rather than an inner
/// one, so that neighbouring lanes should take neighbouring outer points.
bool reduces_columns(const Kernel& kernel);

}  // namespace ferrite
