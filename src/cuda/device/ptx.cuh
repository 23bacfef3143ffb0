// Every instruction that C++ cannot spell. The other headers are portable, and the tests replace only this one.
#pragma once
#include "types.cuh"

/// From Hopper on, a kernel is launched while the one before it still runs, and must call this before any access.
DEVICE void wait_for_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Accesses are predicated rather than branched around, so that a kernel stays one basic block and its loads overlap.
// A load that is not `active` gives zero. None is marked read-only, since the assembler may move those above the wait.
#define PREDICATED(instruction, active) "{ .reg .pred p; setp.ne.u32 p, " active ", 0; @p " instruction "; }"

#define DEFINE_ONE_WORD_LOAD(name, opcode)                                                      \
  DEVICE Words<1> name(const void* from, bool active) {                                         \
    u32 a = 0;                                                                                  \
    asm volatile(PREDICATED(opcode " %0, [%1]", "%2") : "+r"(a) : "l"(from), "r"(u32(active))); \
    return {a};                                                                                 \
  }

DEFINE_ONE_WORD_LOAD(load1, "ld.global.u8")
DEFINE_ONE_WORD_LOAD(load2, "ld.global.u16")
DEFINE_ONE_WORD_LOAD(load4, "ld.global.u32")

DEVICE Words<2> load8(const void* from, bool active) {
  u32 a = 0, b = 0;
  asm volatile(PREDICATED("ld.global.v2.u32 {%0, %1}, [%2]", "%3") : "+r"(a), "+r"(b) : "l"(from), "r"(u32(active)));
  return {a, b};
}

DEVICE Words<4> load16(const void* from, bool active) {
  u32 a = 0, b = 0, c = 0, d = 0;
  asm volatile(PREDICATED("ld.global.v4.u32 {%0, %1, %2, %3}, [%4]", "%5")
               : "+r"(a), "+r"(b), "+r"(c), "+r"(d)
               : "l"(from), "r"(u32(active)));
  return {a, b, c, d};
}

#define DEFINE_ONE_WORD_STORE(name, opcode)                                                   \
  DEVICE void name(void* to, bool active, u32 a) {                                            \
    asm volatile(PREDICATED(opcode " [%0], %2", "%1") : : "l"(to), "r"(u32(active)), "r"(a)); \
  }

DEFINE_ONE_WORD_STORE(store1, "st.global.u8")
DEFINE_ONE_WORD_STORE(store2, "st.global.u16")
DEFINE_ONE_WORD_STORE(store4, "st.global.u32")

DEVICE void store8(void* to, bool active, u32 a, u32 b) {
  asm volatile(PREDICATED("st.global.v2.u32 [%0], {%2, %3}", "%1") : : "l"(to), "r"(u32(active)), "r"(a), "r"(b));
}

DEVICE void store16(void* to, bool active, u32 a, u32 b, u32 c, u32 d) {
  asm volatile(PREDICATED("st.global.v4.u32 [%0], {%2, %3, %4, %5}", "%1")
               :
               : "l"(to), "r"(u32(active)), "r"(a), "r"(b), "r"(c), "r"(d));
}

DEVICE void prefetch(const void* from, bool active) {
  asm volatile(PREDICATED("prefetch.global.L2 [%0]", "%1") : : "l"(from), "r"(u32(active)));
}

/// Zero, since grids have one dimension. No compiler knows that.
DEVICE u32 unknown_zero() { return blockIdx.y; }

DEVICE u32 pack_bf16(f32 low, f32 high) {
  u32 pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

DEVICE u32 pack_f16(f32 low, f32 high) {
  u32 pair;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

DEVICE f32 widen_f16(f16 x) {
  f32 y;
  asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x));
  return y;
}

#define DEFINE_UNARY(name, opcode)             \
  DEVICE f32 name(f32 x) {                     \
    f32 y;                                     \
    asm(opcode " %0, %1;" : "=f"(y) : "f"(x)); \
    return y;                                  \
  }

#define DEFINE_BINARY(name, opcode)                        \
  DEVICE f32 name(f32 a, f32 b) {                          \
    f32 y;                                                 \
    asm(opcode " %0, %1, %2;" : "=f"(y) : "f"(a), "f"(b)); \
    return y;                                              \
  }

DEFINE_BINARY(minimum, "min.NaN.f32")
DEFINE_BINARY(maximum, "max.NaN.f32")

// Each is within two units in the last place. The `flushing` ones are shorter, and take denormals for zero.
DEFINE_BINARY(fast_div, "div.full.f32")
DEFINE_UNARY(fast_sqrt, "sqrt.approx.f32")
DEFINE_UNARY(fast_recip, "rcp.approx.f32")
DEFINE_UNARY(flushing_recip, "rcp.approx.ftz.f32")
DEFINE_UNARY(flushing_exp2, "ex2.approx.ftz.f32")

/// The word of the lane whose number differs by the bits of `distance`. The whole warp must call it.
DEVICE u32 exchange(u32 word, int distance) {
  asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+r"(word) : "r"(distance));
  return word;
}

/// Shared memory into which the blocks of a cluster send one word for each slot. Its barrier counts their bytes, which
/// spares the fences of a barrier over the cluster. A block that waits for all its inboxes may end at any time.
template <int Slots>
struct Inbox {
  u64 barrier;
  u64 words[Slots];
};

DEVICE u32 shared_address(const void* pointer) { return u32(__cvta_generic_to_shared(pointer)); }

/// By one thread, ahead of `announce_to_cluster`.
template <int Slots>
DEVICE void open_inbox(Inbox<Slots>& inbox) {
  asm volatile(
      "mbarrier.init.shared::cta.b64 [%0], 1; mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
      "fence.mbarrier_init.release.cluster;"
      :
      : "r"(shared_address(&inbox.barrier)), "n"(8 * Slots)
      : "memory");
}

// Nothing may be sent before both have been called, by all threads.
DEVICE void announce_to_cluster() { asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory"); }
DEVICE void wait_for_cluster() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

template <int Slots>
DEVICE void send(Inbox<Slots>& inbox, u32 block, u32 slot, u64 word) {
  asm volatile(
      "{ .reg .u32 to, barrier; mapa.shared::cluster.u32 to, %0, %2; mapa.shared::cluster.u32 barrier, %1, %2;"
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.u64 [to], %3, [barrier]; }"
      :
      : "r"(shared_address(inbox.words + slot)), "r"(shared_address(&inbox.barrier)), "r"(block), "l"(word)
      : "memory");
}

/// Waits until all slots are filled.
template <int Slots>
DEVICE const u64* receive(Inbox<Slots>& inbox) {
  for (u32 is_full = 0; !is_full;) {
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                 : "=r"(is_full)
                 : "r"(shared_address(&inbox.barrier))
                 : "memory");
  }
  return inbox.words;
}

/// A device-side assert, as eager raises.
DEVICE void index_error() {
  __assertfail("an index or value is out of range", "a Ferrite kernel", 0, "bind", sizeof(char));
}
