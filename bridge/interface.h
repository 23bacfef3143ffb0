#pragma once
#include <cstdint>
#include <optional>
#include <vector>

namespace ferrite {

/// What a call of a captured graph must do, besides running its programs, to look like eager to the caller.
///
/// The forward program takes the arguments and the constants, and gives the *results* and then what it saves. The
/// backward program takes what is saved, the gradients of the differentiable results, and the constants.
struct Interface {
  struct Output {
    bool is_argument;  // else a result
    int index;
    /// The output is a view, that autograd knows of, with the sizes, strides and offset of this result.
    std::optional<int> shaped_like;
  };
  /// One output of the backward program.
  struct Gradient {
    int argument;
    /// The `source_bit` of each differentiable result whose gradient it depends on: see passes/joint.h.
    uint64_t sources = 0;
  };

  int argument_count = 0;
  int result_count = 0;
  std::vector<Output> outputs;
  std::vector<int> written;    // arguments
  std::vector<int> versioned;  // those of them whose writes autograd must hear of
  std::vector<int> differentiable;
  std::vector<Gradient> gradients;
};

}  // namespace ferrite
