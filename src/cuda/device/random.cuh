// Philox4x32-10, as kernel/philox.h defines it.
#pragma once
#include "types.cuh"

/// A negative offset is minus the address of the real one. The arguments of a launch that the user has captured in a
/// CUDA graph never change, and its numbers must.
DEVICE u64 current_offset(i64 offset) { return offset < 0 ? *reinterpret_cast<const u64*>(-offset) : offset; }

/// The words of positions `4 * quad` to `4 * quad + 3`.
DEVICE Words<4> philox(u64 seed, u64 offset, u64 quad) {
  u32 a = u32(offset >> 2), b = u32(offset >> 34), c = u32(quad), d = u32(quad >> 32);
  u32 key0 = u32(seed), key1 = u32(seed >> 32);
#pragma unroll
  for (int round = 0; round < 10; ++round) {
    const u32 next_a = __umulhi(0xCD9E8D57u, c) ^ b ^ key0;
    const u32 next_c = __umulhi(0xD2511F53u, a) ^ d ^ key1;
    b = 0xCD9E8D57u * c;
    d = 0xD2511F53u * a;
    a = next_a;
    c = next_c;
    key0 += 0x9E3779B9u;
    key1 += 0xBB67AE85u;
  }
  return {a, b, c, d};
}

/// Selects, because an index known only at run time would move the words to local memory.
DEVICE u32 pick(Words<4> words, u32 which) {
  const u32 first = which & 1 ? words.at[1] : words.at[0];
  const u32 second = which & 1 ? words.at[3] : words.at[2];
  return which & 2 ? second : first;
}

DEVICE f32 uniform(u32 word) { return f32(word >> 8) * 0x1p-24f; }
