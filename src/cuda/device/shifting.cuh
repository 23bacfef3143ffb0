#pragma once
#include "ptx.cuh"

/// 16 bytes from any element's address. It reads only aligned vectors that hold some of them, and so no other page.
template <class T>
DEVICE Words<4> load16_shifted(const T* from, bool active) {
  const u32 shift = u32(u64(from)) % 16;
  const char* const start = reinterpret_cast<const char*>(from) - shift;
  const Words<4> low = load16(start, active);
  const Words<4> high = load16(start + 16, active && shift != 0);
  // Selects, because an index known only at run time would move the words to local memory.
  u32 words[] = {low.at[0], low.at[1], low.at[2], low.at[3], high.at[0], high.at[1], high.at[2], high.at[3]};
#pragma unroll
  for (int k = 0; k < 6; ++k) words[k] = shift & 8 ? words[k + 2] : words[k];
#pragma unroll
  for (int k = 0; k < 5; ++k) words[k] = shift & 4 ? words[k + 1] : words[k];
  if constexpr (sizeof(T) < 4) {
#pragma unroll
    for (int k = 0; k < 4; ++k) words[k] = __funnelshift_r(words[k], words[k + 1], 8 * shift);
  }
  return {words[0], words[1], words[2], words[3]};
}
