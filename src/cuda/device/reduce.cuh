// Combines one value from each of several threads, in a fixed order, and gives the result to all of them.
#pragma once
#include "ptx.cuh"

DEVICE f32 shuffle(f32 x, int distance) { return __uint_as_float(exchange(__float_as_uint(x), distance)); }

template <class Integer>
DEVICE Integer shuffle(Integer x, int distance) {
  const u32 low = exchange(u32(x), distance);
  if constexpr (sizeof(Integer) == 8) return Integer(u64(exchange(u32(u64(x) >> 32), distance)) << 32 | low);
  return Integer(low);
}

DEVICE f64 shuffle(f64 x, int distance) { return __longlong_as_double(shuffle(__double_as_longlong(x), distance)); }

/// Over each run of `Lanes` neighbouring threads, a power of two up to a warp.
template <int Lanes, class T, class Combine>
DEVICE T reduce_lanes(T x, Combine combine) {
#pragma unroll
  for (int distance = Lanes / 2; distance > 0; distance /= 2) x = combine(x, shuffle(x, distance));
  return x;
}

/// The first step for rows of several warps. `slots` has one item for each warp of the block.
template <class T, class Combine>
DEVICE void publish_warp(T* slots, T x, Combine combine) {
  x = reduce_lanes<32>(x, combine);
  if (threadIdx.x % 32 == 0) slots[threadIdx.x / 32] = x;
}

/// The second step, after a barrier.
template <int Warps, class T, class Combine>
DEVICE T reduce_warps(const T* slots, T identity, Combine combine) {
  slots += threadIdx.x / (32 * Warps) * Warps;
  if constexpr (Warps > 8) {
    const u32 lane = threadIdx.x % 32;
    return reduce_lanes<32>(lane < Warps ? slots[lane] : identity, combine);
  } else {
    T x = slots[0];
#pragma unroll
    for (int warp = 1; warp < Warps; ++warp) x = combine(x, slots[warp]);
    return x;
  }
}

/// Shared memory for a block of `Down` by `Across` threads that each hold `Width` columns.
/// `T` is the widest type reduced.
template <class T, int Width, int Across, int Down>
struct ColumnScratch {
  // The spare row puts the columns of one thread in different banks.
  T partial[Width * (Down + 1) * Across];
  T total[Width * Across];
};

/// Over the threads that are `Across` apart. Successive calls may share `scratch`.
template <class T, class Widest, int Width, int Across, int Down, class Combine>
DEVICE void reduce_columns(ColumnScratch<Widest, Width, Across, Down>& scratch, T (&x)[Width], Combine combine) {
  constexpr int kPitch = (Down + 1) * Across;
  T* partial = reinterpret_cast<T*>(scratch.partial);
  T* total = reinterpret_cast<T*>(scratch.total);
#pragma unroll
  for (int lane = 0; lane < Width; ++lane) partial[lane * kPitch + threadIdx.x] = x[lane];
  __syncthreads();
#pragma unroll 1
  for (u32 column = threadIdx.x; column < Width * Across; column += Down * Across) {
    const T* items = partial + column / Across * kPitch + column % Across;
    T even = items[0], odd = items[Across];
#pragma unroll 8
    for (int row = 2; row < Down; row += 2) {
      even = combine(even, items[row * Across]);
      odd = combine(odd, items[(row + 1) * Across]);
    }
    total[column] = combine(even, odd);
  }
  __syncthreads();
#pragma unroll
  for (int lane = 0; lane < Width; ++lane) x[lane] = total[lane * Across + threadIdx.x % Across];
}
