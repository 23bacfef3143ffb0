#pragma once
#include <cstdint>
#include <optional>
#include <vector>

#include "cpu/processor.h"
#include "kernel/dependence.h"
#include "kernel/kernel.h"

namespace ferrite::cpu {

/// The loop over one outer axis, which is cut into `count` pieces of `tile` indices. The last piece takes what is left:
/// up to twice as many if the extent is constant and the axis is the vector axis, else up to as many.
struct OuterLoop {
  int axis;
  int64_t tile = 1;
  Expr count;
};

/// A per-element value that later sweeps read back, because that is cheaper than computing it again.
struct KeptValue {
  int statement;
  /// The store whose elements hold it until the store overwrites them. With none, it has a row on the stack.
  std::optional<int> store;
};

/// A Sweep that takes kept values into account.
struct SweepPlan {
  std::vector<int> before;
  std::vector<int> each_element;
  std::vector<int> saves;  // positions in Plan::kept
  std::vector<int> restores;
  /// The lanes of a step, if the vector axis is an inner one.
  int width = 1;
};

/// All decisions about how a kernel runs. A task is one piece of each outer loop.
struct Plan {
  std::vector<Dependence> dependences;
  /// Outermost first, without the axes of extent 1. The vector axis is the last of its list.
  std::vector<OuterLoop> outer;
  std::vector<int> inner;

  /// Neighbouring lanes take neighbouring indices of this axis.
  std::optional<int> vector_axis;
  /// The lanes of a step, if the vector axis is an outer one.
  int width = 1;
  /// The lanes of a masked step.
  int tail_width = 1;

  /// Loads and stores that are contiguous along the last outer loop but one: see tiles.h.
  std::vector<int> transposed;
  /// Values that do not vary along that loop and are computed outside it, by the statements `for_tables`.
  std::vector<int> tabulated;
  std::vector<int> for_tables;

  std::vector<SweepPlan> sweeps;
  std::vector<KeptValue> kept;

  Expr tasks = 1;
  Expr group = 1;
};

Plan make_plan(const Kernel& kernel, const Processor& processor);

}  // namespace ferrite::cpu
