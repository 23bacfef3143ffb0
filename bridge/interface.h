#pragma once
#include <optional>
#include <vector>

namespace ferrite {

/// What a call of a captured graph must do, besides running its programs, to look like eager to the caller.
///
/// The forward program takes the arguments and the constants, and gives the *results* and then what it saves. The
/// backward program takes what is saved, the gradients of the differentiable results, the flags and the constants.
struct Interface {
  struct Output {
    bool is_argument;  // else a result
    int index;
    /// The output is a view, that autograd knows of, with the sizes, strides and offset of this result.
    std::optional<int> shaped_like;
    bool view_has_history;
  };
  /// One output of the backward program.
  struct Gradient {
    int argument;
    std::vector<int> sources;
  };

  int argument_count = 0;
  int result_count = 0;
  std::vector<Output> outputs;
  std::vector<int> written;    // arguments
  std::vector<int> versioned;  // those of them whose writes autograd must hear of
  std::vector<int> differentiable;
  std::vector<Gradient> gradients;
  std::vector<std::vector<int>> flags;  // these and `sources` are as in passes/unused_results.h
};

}  // namespace ferrite
