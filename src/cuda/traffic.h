#pragma once
#include <cstdint>
#include <optional>

#include "kernel/kernel.h"

namespace ferrite::cuda {

/// What one point of a kernel asks of the machine. Accesses are "full" if they vary along every axis.
struct Traffic {
  int element_bytes = 1;  // of the widest full access
  int loaded_bytes = 0;   // by full loads
  int loads = 0;          // full ones
  int instructions = 0;
  /// Loads that vary along the last axis but are not full, such as a norm's weight.
  int weights = 0;
  /// Whether elements have indices of their own, which are read from memory.
  bool gathers = false;
  /// Whether two sweeps need the same full load.
  bool rereads = false;
  /// Instructions and loads that vary along the last axis alone, and that points with the same last coordinate share.
  int shared_instructions = 0;

  /// The points of a vector. The widest type sets it, so that each instruction of a warp covers whole sectors.
  [[nodiscard]] int vector_width() const;
};

/// One bit for each axis of more than one point: what a full access depends on.
uint64_t varying_axes(const Kernel& kernel);

Traffic measure_traffic(const Kernel& kernel);

enum class Axes : uint8_t { outer, inner };

/// The widest vector along `axes`, up to `widest` points, at which the L1 cache keeps up with memory. An access that
/// cannot be wide spreads a warp over more cache lines the wider the vectors are.
int choose_width(const Kernel& kernel, Axes axes, int widest);

/// An axis other than the last along which a full access is contiguous.
std::optional<int> find_transposed_axis(const Kernel& kernel);

}  // namespace ferrite::cuda
