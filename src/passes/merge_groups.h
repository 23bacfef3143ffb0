#pragma once
#include <optional>

#include "graph/aliases.h"
#include "passes/schedule.h"

namespace ferrite {

/// One group for the stages of both, if one loop can run them and that saves memory traffic.
///
/// A loop without columns is laid over the other's rows or over all its points. The merge is legal if, at each point,
/// every access to memory that the other side stores goes to the very element stored there. It pays if there is such
/// an access (vertical fusion), or if both load the same elements of a large buffer (horizontal fusion). Sums over the
/// parts of folds are so small that saving a launch pays too.
/// The caller makes sure that no other step has to run in between.
std::optional<Group> merge_groups(const Graph& graph, const Aliases& aliases, const Group& a, const Group& b);

}  // namespace ferrite
