#pragma once
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "kernel/kernel.h"

namespace ferrite::cuda {

inline constexpr int kWarpSize = 32;
/// The bytes of the widest access.
inline constexpr int kVectorBytes = 16;

/// Which thread runs which points of a kernel. Every schedule of the kernel's kind is correct; they differ in speed.
///
/// A thread takes `units` vectors, each of `width` consecutive points along the contiguous axis.
struct Schedule {
  enum class Kind : uint8_t {
    flat,     // no inner axis; all points form one line
    tiles,    // no inner axis; a unit is `tile_height` points along `tile_axis` by one vector along the last axis
    rows,     // vectors lie along the inner axes, and `across` threads of each block of a cluster share an outer point
    columns,  // vectors lie along the outer axes, and `threads / across` threads share a vector of outer points
  };

  Kind kind = Kind::flat;
  int threads = 0;  // of a block
  int across = 0;   // of those, how many lie side by side along the contiguous axis
  int width = 1;
  int units = 1;

  /// How many rows a thread takes at once, so that enough is in flight where they are short.
  int rows = 1;
  /// How many blocks share a row, as a thread-block cluster.
  int cluster = 1;

  /// How many blocks must fit on a multiprocessor, which limits their registers.
  int resident = 1;

  int tile_axis = 0;
  int tile_height = 1;

  /// Each sweep loops over the inner points. Otherwise the units cover them all, and stay in registers.
  bool looped = false;
  /// Registers hold a row only as it was loaded, two half-precision elements each, and every sweep computes anew.
  /// A thread has one row.
  bool packed = false;
  /// A block that folds asks the L2 cache for its next rows before it starts on these.
  bool prefetched = false;
  /// A row's vectors start at its first aligned element, and single threads take the elements at either end.
  /// Vectors that this leaves unaligned, such as a weight's, are cut out of the two aligned ones that hold them.
  bool peeled = false;
  /// Dense outputs gather in shared memory and leave in wide stores, where short rows would write parts of sectors.
  bool staged = false;
  /// The parameter is a table of launches: see program/launch_table.h.
  bool batched = false;

  bool aligned = false;      // every address is a multiple of kVectorBytes
  bool long_index = true;    // index arithmetic has 64 bits, not 32
  bool approximate = false;  // see precision.h
  /// For each size, a number that divides it.
  std::vector<int> size_factors;

  [[nodiscard]] int down() const { return threads / across; }
  bool operator==(const Schedule&) const = default;
};

std::string to_string(Schedule::Kind kind);
/// One line, such as `rows threads 256 across 32 width 8 units 3 ...`.
std::string to_string(const Schedule& schedule);

/// All that a variant's code depends on. Source is made from it only for the variants that are built.
struct Recipe {
  int architecture;
  Schedule schedule;
  Kernel kernel;
};

std::string print_recipe(int architecture, const Schedule& schedule, std::string_view kernel_text);
Recipe parse_recipe(std::string_view text);

}  // namespace ferrite::cuda
