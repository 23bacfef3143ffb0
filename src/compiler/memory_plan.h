#pragma once
#include <map>
#include <optional>
#include <vector>

#include "passes/costs.h"
#include "passes/schedule.h"

namespace ferrite {

struct Arena {
  Expr bytes;
  int first_step;
  int last_step;
};

/// Where each buffer lives, and for how long.
///
/// A buffer that only kernels and matrix products touch is *scratch*, unless it is large for its device, and has an
/// offset in its device's arena. The arena is a row of compartments, each as large as its largest tenant, because
/// symbolic sizes cannot be packed by address. Every other buffer is a tensor of the host's, released after its last
/// use unless it is returned.
struct MemoryPlan {
  std::vector<std::optional<Expr>> scratch_offsets;  // by value, in bytes
  std::map<Device, Arena> arenas;
  std::vector<Value> unused_inputs;
  std::vector<std::vector<Value>> released_after;  // by step
};

/// From the first element of a tensor in memory to the end of its last.
Expr bytes_spanned(const Type& type);

MemoryPlan plan_memory(const Graph& graph, const Schedule& schedule, const CostsByDevice& costs);

}  // namespace ferrite
