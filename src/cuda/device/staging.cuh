#pragma once
#include "ptx.cuh"

struct __align__(16) Vector {
  u32 at[4];
};

/// A block of `Threads` copies `count` elements from shared memory. Both addresses are multiples of 16.
template <int Threads, class T>
DEVICE void copy_out(T* to, const T* from, u32 count) {
  constexpr u32 kWidth = 16 / sizeof(T);
#pragma unroll 1
  for (u32 at = threadIdx.x * kWidth; at + kWidth <= count; at += Threads * kWidth) {
    const Vector words = *reinterpret_cast<const Vector*>(from + at);
    store16(to + at, true, words.at[0], words.at[1], words.at[2], words.at[3]);
  }
  const u32 leftover = count / kWidth * kWidth + threadIdx.x;
  if (leftover < count) to[leftover] = from[leftover];
}
