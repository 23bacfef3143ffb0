#pragma once
#include "graph/graph.h"
#include "passes/costs.h"

namespace ferrite {

/// Turns a reduction with too few results to keep the processor busy into two, with no atomics and a fixed order:
///
///     sum(x[n])    =>    sum(sum(x[:parts * part].view(parts, part), 1)) + sum(x[parts * part:])
///
/// The second term is left out where the parts can be made to divide `n`. Columns too narrow to fill a vector are
/// widened by reducing several neighbouring rows side by side; so are, on a GPU, columns whose length and
/// number are both symbolic. Columns of short rows are reduced before the rows are.
///
/// If the rows of the same data are reduced too, as in a norm's backward pass, the first of the two is a `fold`, which
/// can join their kernel.
///
/// A scan is split likewise: each part is scanned by itself, after the total of the parts before it.
[[nodiscard]] Graph split_reductions(const Graph& graph, const CostsByDevice& costs);

}  // namespace ferrite
