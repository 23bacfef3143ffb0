#pragma once
#include <string>
#include <string_view>

#include "graph/graph.h"

namespace ferrite {

std::string to_string(Op op);
std::string to_string(Effect effect);
std::string to_string(const Argument& argument);

/// `f32[s0, 8]` if pure and `f32[s0, 8]{8, 1}` in memory, then `@cuda:0` unless on the CPU; `int(s0)`; `opaque`.
std::string to_string(const Type& type);

///     graph(%0: f32[s0, 8]{8, 1}) {
///       %1: f32[s0, 8] = load %0
///       %2: f32[8, s0] = reindex %1 [i1, i0]
///       %3: f32[8, 1] = reduce add %2 [1]
///       %4: f32[8, 1]{1, 1} = materialize %3
///       %5: f32[8, 1]{1, 1} = call "aten::cumsum.default" %4 ($0, 0, none)
///       return %5
///     }
///
/// A map is written as its function, `mul %1, %1`. A node's effect, `may_alias` and its regions follow it.
std::string to_string(const Graph& graph);

/// The same text, with each node's operator and the user's source line as comments.
std::string annotated(const Graph& graph);

/// Reads either form, and verifies it.
Graph parse_graph(std::string_view text);

}  // namespace ferrite
