#pragma once
#include <vector>

#include "types/dtype.h"

namespace ferrite {

/// What lowerings need to know beyond the graph.
struct LoweringOptions {
  /// Random operators stay PyTorch's, and so give eager's numbers.
  bool eager_rng = false;
  /// No result may depend on the order in which a GPU's threads run.
  bool is_deterministic = false;
  DType default_float = DType::f32;
  /// Whether this PyTorch turns a number too large for float8_e4m3fn into the largest one, rather than NaN.
  bool float8_saturates = false;
  bool may_replay = true;  // as CUDA graphs
  /// The positions of the inputs that are to be treated as constants.
  std::vector<int> frozen;
};

}  // namespace ferrite
