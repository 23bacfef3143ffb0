#pragma once
#include "program/cpu_code.h"
#include "types/dtype.h"

namespace ferrite::cpu {

/// The most indices that one step of a loop covers.
inline constexpr int kMostLanes = 64;

/// All that the back end knows about an instruction set.
struct Processor {
  InstructionSet set;
  int vector_bytes;
  /// The size of the narrowest element that has masked loads and stores.
  int masked_bytes;
  // LLVM's names.
  const char* triple;
  const char* features;
  const char* tuning;

  [[nodiscard]] int lanes(DType dtype) const { return vector_bytes / byte_size(dtype); }
  [[nodiscard]] bool can_mask(DType dtype) const { return byte_size(dtype) >= masked_bytes; }
};

constexpr Processor processor_for(InstructionSet set) {
  constexpr int kNever = 16;
  switch (set) {
    case InstructionSet::avx2:
      return {set, 32, 4, "x86_64-unknown-linux-gnu", "+avx2,+fma,+f16c", "skylake"};
    case InstructionSet::avx512:
      return {
          set, 64, 1, "x86_64-unknown-linux-gnu", "+avx512f,+avx512bw,+avx512dq,+avx512vl,+evex512", "icelake-server"};
    case InstructionSet::neon:
      break;
  }
  return {set, 16, kNever, "aarch64-unknown-linux-gnu", "+neon", "generic"};
}

}  // namespace ferrite::cpu
