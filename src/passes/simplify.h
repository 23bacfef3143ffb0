#pragma once
#include "graph/graph.h"

namespace ferrite {

/// Applies the local rules that keep every bit of every result:
///
///     reindex(reindex(x))      =>  reindex(x)     and into constants and iotas; an identity vanishes
///     overlay(x, y)            =>  reindex(x)     or y, where the guards are decided
///     cast(widen(x))           =>  cast(x)
///     x * 1,  x / 4            =>  x,  x * 0.25
///     materialize(load(m))     =>  view(m)        where the elements already lie right and nobody can tell
///     write(m, load(m))        =>  nothing
///
/// Leaves dead nodes behind.
[[nodiscard]] Graph simplify(const Graph& graph);

}  // namespace ferrite
