// What the rules for all kinds of schedule count with.
#pragma once
#include <cstdint>

#include "cuda/traffic.h"

namespace ferrite::cuda {

inline constexpr int kBlockThreads = 256;
/// The most threads of a block at which each may have 128 registers.
inline constexpr int kRoomyBlockThreads = 512;
/// Threads on each multiprocessor below which a thread gets less work, so that there are more of them.
inline constexpr int64_t kBusyThreads = 1024;

/// What a thread should have requested before it first waits. With kBusyThreads, that covers memory's latency.
inline constexpr int kBytesInFlight = 32;
inline constexpr int kSectorBytes = 32;
inline constexpr int kLineBytes = 128;

/// Unrolling stops at about this many instructions, since compile time grows with them.
inline constexpr int kCodeBudget = 1024;
inline constexpr int kMostUnits = 4;

/// What symbolic sizes are tuned for.
inline constexpr int64_t kTypicalPoints = 1U << 21U;
inline constexpr int64_t kTypicalRows = 4096;

int64_t typical(const Expr& count, int64_t at_least);

inline int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
int limited(int64_t value, int least, int most);
/// The least power of two that reaches `value`, within limits that are powers of two.
int power_of_two(int64_t value, int least, int most);

int dividing_width(const Expr& count, int widest);
int widest_vector(const Traffic& traffic, bool aligned);
int bytes_per_point(const Traffic& traffic);
int affordable_units(const Traffic& traffic, int points_per_unit, int most);
/// How many elements a thread can keep in registers across a reduction, with all that is computed from them.
int most_held_elements(const Traffic& traffic);
/// Units of a loop step, for `per_thread` vectors in all: as many as should be in flight, evened out over the steps.
int loop_units(const Traffic& traffic, int width, int64_t per_thread, int bytes_in_flight);

}  // namespace ferrite::cuda
