#pragma once
#include "passes/joint.h"

namespace ferrite {

/// `forward` takes the joint graph's inputs, and gives its results and then what it saves.
/// `backward` takes what is saved, then the results' gradients, then the joint graph's constants.
struct Partition {
  Graph forward;
  Graph backward;
};

/// Splits a lowered joint graph where `choose_saved_values` says.
///
/// The backward pass computes a value again just ahead of its first use, so that it holds one checkpoint's values at a
/// time. Fused random numbers come back from their seed and offset; a library call runs again under the state that its
/// generator had. Symbols are saved as integers, and the integers that only Ferrite knows of as one tensor.
[[nodiscard]] Partition partition(const Graph& joint, const Signature& signature);

}  // namespace ferrite
