#pragma once
#include <vector>

#include "graph/graph.h"

namespace ferrite {

/// Undoes functionalization where it would copy a whole tensor to change a part, as in a key-value cache:
///
///     y = index_put(x, at, v)        index_put_(x, at, v)
///     ... y ...                 =>   ... x ...
///     copy_(x, y)
///
/// Says, for each value of an ATen graph, whether the update that gives it may overwrite its argument 0. It may if
/// nothing reads the changed elements' old values afterwards, and the memory is the graph's own, or an input's that the
/// graph overwrites later anyway. A few slice updates of the graph's own tensors are better fused, and are left alone.
[[nodiscard]] std::vector<bool> find_updates_in_place(const Graph& aten);

}  // namespace ferrite
