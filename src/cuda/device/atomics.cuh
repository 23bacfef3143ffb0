// Updates of one element of four or eight bytes that other threads may update too.
#pragma once
#include "ptx.cuh"

DEVICE void add_atomically(f32* to, f32 x) { atomicAdd(to, x); }
DEVICE void add_atomically(f64* to, f64 x) { atomicAdd(to, x); }
DEVICE void add_atomically(u32* to, u32 x) { atomicAdd(to, x); }
DEVICE void add_atomically(u64* to, u64 x) { atomicAdd(to, x); }
DEVICE void add_atomically(i32* to, i32 x) { atomicAdd(reinterpret_cast<u32*>(to), u32(x)); }
DEVICE void add_atomically(i64* to, i64 x) { atomicAdd(reinterpret_cast<u64*>(to), u64(x)); }

template <class Bits, class T, class Combine>
DEVICE void swap_until_settled(T* to, T x, Combine combine) {
  union Both {
    Bits bits;
    T value;
  };
  Bits* const word = reinterpret_cast<Bits*>(to);
  Both seen{*static_cast<volatile Bits*>(word)};
  while (true) {
    Both wanted;
    wanted.value = combine(seen.value, x);
    const Bits expected = seen.bits;
    seen.bits = atomicCAS(word, expected, wanted.bits);
    if (seen.bits == expected) return;
  }
}

template <class T, class Combine>
DEVICE void combine_atomically(T* to, T x, Combine combine) {
  if constexpr (sizeof(T) == 8) {
    swap_until_settled<u64>(to, x, combine);
  } else {
    swap_until_settled<u32>(to, x, combine);
  }
}
