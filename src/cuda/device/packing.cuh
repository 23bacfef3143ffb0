#pragma once
#include "ptx.cuh"

/// The same words, which the compiler cannot tell. It would else keep all that it has computed from them in registers.
template <int Count>
DEVICE Words<Count> disguised(Words<Count> words, u32 disguise) {
#pragma unroll
  for (int k = 0; k < Count; ++k) words.at[k] ^= unknown_zero() * disguise;
  return words;
}
