#pragma once
#include <cstdint>

#include "program/cpu_code.h"
#include "types/dtype.h"

namespace ferrite::cpu {

/// The most indices that one step of a loop covers.
inline constexpr int kMostLanes = 64;
inline constexpr int kCacheLineBytes = 64;

/// All that the back end knows about an instruction set.
struct Processor {
  InstructionSet set;
  int vector_bytes;
  int registers;
  /// The size of the narrowest element that has masked loads and stores.
  int masked_bytes;
  /// Half of the second-level cache that such processors commonly have.
  int block_bytes;
  // LLVM's names.
  const char* triple;
  const char* features;
  const char* tuning;

  [[nodiscard]] int lanes(DType dtype) const { return vector_bytes / byte_size(dtype); }
  [[nodiscard]] bool can_mask(DType dtype) const { return byte_size(dtype) >= masked_bytes; }
  [[nodiscard]] bool multiplies_bf16() const { return set == InstructionSet::avx512_bf16 && vector_bytes == 64; }
  /// The columns of the widest tile of a product. Six such rows of sums take three quarters of the registers.
  [[nodiscard]] int panel_width() const { return registers / 8 * lanes(DType::f32); }
};

constexpr Processor processor_for(InstructionSet set) {
  constexpr int kNever = 16;
  constexpr int kKilobyte = 1024;
  constexpr const char* kX86 = "x86_64-unknown-linux-gnu";
  if (set == InstructionSet::avx2) return {set, 32, 16, 4, 192 * kKilobyte, kX86, "+avx2,+fma,+f16c", "skylake"};
  if (set == InstructionSet::neon)
    return {set, 16, 32, kNever, 256 * kKilobyte, "aarch64-unknown-linux-gnu", "+neon", "generic"};
  const char* features = set == InstructionSet::avx512 ? "+avx512f,+avx512bw,+avx512dq,+avx512vl,+evex512"
                                                       : "+avx512bf16,+avx512bw,+avx512dq,+avx512vl,+evex512";
  return {set, 64, 32, 1, 512 * kKilobyte, kX86, features, "icelake-server"};
}

}  // namespace ferrite::cpu
