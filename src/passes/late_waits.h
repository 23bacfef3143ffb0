#pragma once
#include "graph/graph.h"

namespace ferrite {

/// Moves each wait for a collective down to the first node that needs its result, so that what lies between runs
/// while the ranks communicate. The collectives themselves keep their order, which is the same on all ranks.
/// No wait passes a write, which might reach a buffer that is in flight.
[[nodiscard]] Graph place_waits_late(Graph graph);

}  // namespace ferrite
