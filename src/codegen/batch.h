#pragma once
#include <optional>
#include <vector>

#include "codegen/kernel_call.h"

namespace ferrite {

/// Makes one launch of independent ones whose kernels are equal but for their length, as an optimizer's are:
///
///     k[768](p0)   j(s0)   k[3072](p1)   j(s1)     =>     k[n](p0, p1)   j(s0, s1)
///
/// A step moves ahead to join an earlier one only if that holds no more memory: it writes in place, or its results are
/// small or returned. `calls` has the call of each group in `schedule`; both are rearranged.
void batch_launches(const Graph& graph, Schedule& schedule, std::vector<std::optional<KernelCall>>& calls);

}  // namespace ferrite
