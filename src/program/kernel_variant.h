#pragma once
#include <cstdint>
#include <string>
#include <vector>

#include "symbolic/expr.h"

namespace ferrite {

/// Whether code serves one launch at a time, or many at once.
enum class Launches : uint8_t { single, batched };

/// One way to run a kernel. Its expressions are over the kernel's sizes.
struct KernelVariant {
  /// The variant serves a launch if none of these is negative, and every address is a multiple of `alignment`.
  std::vector<Expr> conditions;
  int alignment = 1;

  /// All that the backend needs to build the code. Equal recipes share their code.
  std::string recipe;

  /// How many independent pieces the work has: blocks on a GPU. With none, nothing is launched.
  Expr tasks = 1;
  /// On a GPU, the threads of a block. On a CPU, the fewest tasks that are worth a thread.
  Expr group = 1;
};

}  // namespace ferrite
