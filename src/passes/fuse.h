#pragma once
#include "passes/schedule.h"

namespace ferrite {

/// Groups the stages of a realized graph into kernels, and orders them among its other nodes.
///
/// Each stage in turn joins the groups that made its sources, and then those that lately read the same ones.
/// Nodes with effects keep their order, and no read moves past a write to the same memory.
[[nodiscard]] Schedule fuse(const Graph& graph);

}  // namespace ferrite
