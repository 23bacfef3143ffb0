#pragma once
#include <array>
#include <cstdint>
#include <string>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "types/scalar_op.h"

/// What the CPU back end and the runtime agree on. A kernel's code is a `CpuCodeHeader`, then an image that runs at any
/// page boundary and refers to nothing outside itself. The image starts with a `CpuEntry`.
namespace ferrite {

enum class InstructionSet : uint8_t { avx2, avx512, avx512_bf16, neon };

inline std::string to_string(InstructionSet set) {
  return std::array{"avx2", "avx512", "avx512_bf16", "neon"}.at(static_cast<size_t>(set));
}

struct CpuCodeHeader {
  static constexpr std::array<char, 7> kMagic{'F', 'e', 'C', 'P', 'U', '0', '1'};

  std::array<char, 7> magic = kMagic;
  InstructionSet instruction_set{};
  /// Whether it packs a block anew for each range of tasks.
  bool prefers_long_ranges = false;
};

/// The functions that code calls rather than contains. Each takes and gives whole vector registers.
inline constexpr std::array kHelperOps{
    ScalarOp::exp,   ScalarOp::log,   ScalarOp::tanh, ScalarOp::erf,  ScalarOp::sin,    ScalarOp::cos,
    ScalarOp::expm1, ScalarOp::log1p, ScalarOp::exp2, ScalarOp::log2, ScalarOp::log10,  ScalarOp::tan,
    ScalarOp::asin,  ScalarOp::acos,  ScalarOp::atan, ScalarOp::erfc, ScalarOp::lgamma, ScalarOp::atan2,
    ScalarOp::hypot, ScalarOp::pow,   ScalarOp::fmod};

/// For each of `kHelperOps`, its f32 and then its f64 form.
using CpuHelpers = std::array<void (*)(), 2 * kHelperOps.size()>;

struct IndexFault {
  int64_t index;
  int64_t limit;
  int64_t check;  // which of the kernel's binds, counted from zero
};

inline constexpr size_t kHugePageBytes = size_t{2} << 20U;

/// Each thread has this much memory for whichever kernel it runs. It is aligned, and holds what the last one left.
inline constexpr int64_t kWorkspaceBytes = int64_t{4} << 20;

/// Runs tasks [begin, end) and returns 0, or stops at a failed `bind`, fills `fault` and returns 1.
using CpuEntry = int32_t (*)(const int64_t* arguments, const CpuHelpers* helpers, int64_t begin, int64_t end,
                             IndexFault* fault, void* workspace);

/// Whether this processor, and its operating system, can run code for `set`.
inline bool host_supports(InstructionSet set) {
#ifdef __x86_64__
  static const bool has_avx2 = [] {
    // Clang before 19 does not know F16C by name.
    unsigned features = 0;
    unsigned unused = 0;
    __get_cpuid(1, &unused, &unused, &features, &unused);
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && (features & bit_F16C) != 0;
  }();
  if (set == InstructionSet::avx2) return has_avx2;
  if (set == InstructionSet::avx512_bf16 && !__builtin_cpu_supports("avx512bf16")) return false;
  return set != InstructionSet::neon && has_avx2 && __builtin_cpu_supports("avx512f") &&
         __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
#elif defined(__aarch64__)
  return set == InstructionSet::neon;
#else
  return false;
#endif
}

}  // namespace ferrite
