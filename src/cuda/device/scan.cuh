// Combines each thread's value with those of the threads before it in its row, in a fixed order.
#pragma once
#include "reduce.cuh"

/// Over each run of `Lanes` neighbouring threads, a power of two up to a warp. Returns what the earlier threads give
/// together, and leaves what all give in `x`.
template <int Lanes, class T, class Combine>
DEVICE T scan_lanes(T& x, T identity, Combine combine) {
  T earlier = identity;
#pragma unroll
  for (int distance = 1; distance < Lanes; distance *= 2) {
    const T other = shuffle(x, distance);
    if (threadIdx.x & distance) earlier = combine(other, earlier);
    x = combine(x, other);
  }
  return earlier;
}

/// A row's `Across` threads hold `Units` runs of it one after the other, which follow `carry`. Each of `parts` becomes
/// all that precedes it, and `carry` moves past them. `slots` has `Units` items for each warp of the block.
template <int Across, class T, int Units, class Combine>
DEVICE void scan_row(T (&parts)[Units], T& carry, T* slots, T identity, Combine combine) {
  constexpr int kWarps = Across / 32;
  T totals[Units];
#pragma unroll
  for (int unit = 0; unit < Units; ++unit) {
    totals[unit] = parts[unit];
    parts[unit] = scan_lanes<(Across < 32 ? Across : 32)>(totals[unit], identity, combine);
  }
  if constexpr (kWarps > 1) {
    const u32 lane = threadIdx.x % 32;
    const u32 warp = threadIdx.x / 32 % kWarps;
    slots += threadIdx.x / Across * kWarps * Units;
    __syncthreads();  // the step before may still be reading
#pragma unroll
    for (int unit = 0; unit < Units; ++unit) {
      if (lane == 0) slots[unit * kWarps + warp] = totals[unit];
    }
    __syncthreads();
#pragma unroll
    for (int unit = 0; unit < Units; ++unit) {
      T earlier = identity;
      if constexpr (kWarps > 8) {
        const T own = lane < kWarps ? slots[unit * kWarps + lane] : identity;
        earlier = reduce_lanes<32>(lane < warp ? own : identity, combine);
        totals[unit] = reduce_lanes<32>(own, combine);
      } else {
        totals[unit] = identity;
#pragma unroll
        for (int other = 0; other < kWarps; ++other) {
          if (other == warp) earlier = totals[unit];
          totals[unit] = combine(totals[unit], slots[unit * kWarps + other]);
        }
      }
      parts[unit] = combine(earlier, parts[unit]);
    }
  }
#pragma unroll
  for (int unit = 0; unit < Units; ++unit) {
    parts[unit] = combine(carry, parts[unit]);
    carry = combine(carry, totals[unit]);
  }
}
