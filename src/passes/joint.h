#pragma once
#include <vector>

#include "graph/graph.h"

/// A *joint graph* is a forward pass, then the *turn* (a call of `builtin::kAwaitGradients`), then the backward pass.
/// Its inputs are the forward pass's arguments, and then constants. Its outputs are the forward pass's results, and
/// then the gradients.
namespace ferrite {

/// The position of the turn.
int find_turn(const Graph& joint);

/// For each value, the one that it is a view of, or itself. Unlike `Aliases`, it counts only what is certain.
std::vector<Value> find_bases(const Graph& graph);

/// For each argument and result, whether the caller is free to overwrite it before the backward pass: eager would not
/// have saved it, or autograd would not notice.
struct Signature {
  std::vector<bool> may_overwrite_argument;
  std::vector<bool> may_overwrite_result;
};

/// `aten` is a joint graph that is not lowered, and so reads in its backward pass just what eager saves.
Signature find_signature(const Graph& aten, int argument_count, int result_count);

inline int checkpoint_of(const Node& node) { return node.source ? node.source->checkpoint : 0; }

}  // namespace ferrite
