// Stands in for cuda/device/ptx.cuh, and for CUDA's built-ins, when a kernel is compiled for the host.
#pragma once
#include <math.h>

#include "hooks.h"
#include "types.cuh"

#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __cluster_dims__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ static
#define __grid_constant__

static Hooks* hooks;

struct Coordinate {
  u32 x;
};
#define blockIdx (Coordinate{hooks->block})
#define threadIdx (Coordinate{hooks->thread})

DEVICE void wait_for_earlier_kernels() {}
DEVICE void __syncthreads() { hooks->barrier(); }
DEVICE u32 exchange(u32 word, int distance) { return hooks->exchange(word, distance); }
DEVICE void index_error() { hooks->fault("index out of range"); }

DEVICE f32 __uint_as_float(u32 x) { return __builtin_bit_cast(f32, x); }
DEVICE u32 __float_as_uint(f32 x) { return __builtin_bit_cast(u32, x); }
DEVICE f64 __longlong_as_double(i64 x) { return __builtin_bit_cast(f64, x); }
DEVICE i64 __double_as_longlong(f64 x) { return __builtin_bit_cast(i64, x); }
DEVICE u32 __umulhi(u32 a, u32 b) { return u64(a) * b >> 32; }
DEVICE u32 __funnelshift_r(u32 low, u32 high, u32 bits) { return (u64(high) << 32 | low) >> bits % 32; }
DEVICE f64 rsqrt(f64 x) { return 1 / sqrt(x); }
DEVICE f32 rsqrtf(f32 x) { return rsqrt(x); }

// Threads switch only where they wait for each other.
template <class T>
DEVICE void atomicAdd(T* to, T x) {
  *to += x;
}
template <class T>
DEVICE T atomicCAS(T* to, T expected, T x) {
  const T seen = *to;
  if (seen == expected) *to = x;
  return seen;
}

DEVICE void move(void* to, const void* from, const void* global, int bytes, bool active) {
  if (!active) return;
  if (u64(global) % bytes != 0) hooks->fault("misaligned address");
  __builtin_memcpy(to, from, bytes);
}

#define DEFINE_ACCESSES(bytes)                                               \
  DEVICE Words<(bytes + 3) / 4> load##bytes(const void* from, bool active) { \
    Words<(bytes + 3) / 4> words{};                                          \
    move(&words, from, from, bytes, active);                                 \
    return words;                                                            \
  }                                                                          \
  template <class... Word>                                                   \
  DEVICE void store##bytes(void* to, bool active, Word... each) {            \
    static_assert(sizeof...(each) == (bytes + 3) / 4);                       \
    const u32 words[] = {each...};                                           \
    move(to, words, to, bytes, active);                                      \
  }

DEFINE_ACCESSES(1)
DEFINE_ACCESSES(2)
DEFINE_ACCESSES(4)
DEFINE_ACCESSES(8)
DEFINE_ACCESSES(16)

DEVICE void prefetch(const void* from, bool active) {
  if (active) (void)*static_cast<const volatile char*>(from);
}
DEVICE u32 unknown_zero() { return 0; }

/// `__shared__` gives a kernel one variable, so this holds the inboxes of all blocks of the running cluster.
template <int Slots>
struct Inbox {
  struct {
    int missing;
    u64 words[Slots];
  } of[8];
};

template <int Slots>
DEVICE void open_inbox(Inbox<Slots>& inbox) {
  inbox.of[hooks->block % hooks->cluster] = {Slots};
}
DEVICE void announce_to_cluster() {}
DEVICE void wait_for_cluster() { hooks->barrier(); }

template <int Slots>
DEVICE void send(Inbox<Slots>& inbox, u32 block, u32 slot, u64 word) {
  if (block >= hooks->cluster || slot >= Slots || inbox.of[block].missing-- <= 0) hooks->fault("no inbox expects this");
  inbox.of[block].words[slot] = word;
}

template <int Slots>
DEVICE const u64* receive(Inbox<Slots>& inbox) {
  hooks->barrier();
  const auto& own = inbox.of[hooks->block % hooks->cluster];
  if (own.missing != 0) hooks->fault("an inbox never fills");
  return own.words;
}

DEVICE u32 round_to_bf16(f32 x) {
  const u32 bits = __float_as_uint(x);
  return x != x ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}
DEVICE u32 round_to_f16(f32 x) { return __builtin_bit_cast(u16, _Float16(x)); }
DEVICE u32 pack_bf16(f32 low, f32 high) { return round_to_bf16(low) | round_to_bf16(high) << 16; }
DEVICE u32 pack_f16(f32 low, f32 high) { return round_to_f16(low) | round_to_f16(high) << 16; }
DEVICE f32 widen_f16(f16 x) { return __builtin_bit_cast(_Float16, x); }

DEVICE f32 minimum(f32 a, f32 b) { return a < b || a != a ? a : b; }
DEVICE f32 maximum(f32 a, f32 b) { return a > b || a != a ? a : b; }

/// Two units in the last place too small, so that code which needs an exact result fails here too.
DEVICE f32 blur(f32 x) { return isnormal(x) ? __uint_as_float(__float_as_uint(x) - 2) : x; }
DEVICE f32 flush(f32 x) { return fabsf(x) < 0x1p-126f ? x * 0 : x; }

DEVICE f32 fast_div(f32 a, f32 b) { return blur(a / b); }
DEVICE f32 fast_sqrt(f32 x) { return blur(sqrtf(x)); }
DEVICE f32 fast_recip(f32 x) { return 1 / x; }
DEVICE f32 flushing_recip(f32 x) { return flush(1 / flush(x)); }
DEVICE f32 flushing_exp2(f32 x) { return flush(blur(exp2f(x))); }

/// Calls `kernel` as the driver would: each parameter is the low bytes of its word.
template <class... Parameter>
static void call_with_words(void (*kernel)(Parameter...), const i64* words) {
  struct InOrder {
    InOrder(void (*kernel)(Parameter...), Parameter... each) { kernel(each...); }
  };
  InOrder{kernel, *reinterpret_cast<const Parameter*>(words++)...};
}
