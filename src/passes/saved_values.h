#pragma once
#include <optional>
#include <vector>

#include "passes/joint.h"

namespace ferrite {

struct SavedValue {
  Value value;
  /// The memory that is handed over, which holds `value` or is it. Without one, the forward pass makes a new buffer.
  std::optional<Value> home;
};

/// What the forward pass of a lowered joint graph hands to the backward pass, which computes the rest again.
struct Saving {
  std::vector<SavedValue> values;  // in the graph's order
  std::vector<bool> is_pinned;     // by node: it runs in the backward pass, at its place
};

/// A minimum cut, in bytes moved, between what only the forward pass can compute and what only the backward pass can.
///
/// Formulas are computed again, random ones too. Reductions and library calls are not, nor is a buffer that the
/// backward pass would only have to store a second time, unless it holds an activation function's results. Inside an
/// activation checkpoint all is computed again that can be. Memory that the caller may overwrite is never handed over,
/// nor is any read again that the graph overwrites.
Saving choose_saved_values(const Graph& joint, const Signature& signature);

}  // namespace ferrite
