#include "runtime/cpu_helpers.h"

// sleef.h declares a vector function only to code that is compiled for its instruction set. Only generated code calls
// these, so their addresses are all that is needed here.
// NOLINTBEGIN(cppcoreguidelines-macro-usage, readability-identifier-naming)
#define FERRITE_EACH_HELPER(visit, ...)                                                                   \
  visit(exp, __VA_ARGS__) visit(log, __VA_ARGS__) visit(tanh, __VA_ARGS__) visit(erf, __VA_ARGS__)        \
      visit(sin, __VA_ARGS__) visit(cos, __VA_ARGS__) visit(expm1, __VA_ARGS__) visit(log1p, __VA_ARGS__) \
          visit(pow, __VA_ARGS__)
#define FERRITE_DECLARE(name, f32, f64) \
  void Sleef_##name##f32();             \
  void Sleef_##name##f64();
#define FERRITE_ADDRESSES(name, f32, f64) &Sleef_##name##f32, &Sleef_##name##f64,

extern "C" {
#ifdef __x86_64__
FERRITE_EACH_HELPER(FERRITE_DECLARE, f8_u10avx2, d4_u10avx2)
FERRITE_EACH_HELPER(FERRITE_DECLARE, f16_u10avx512f, d8_u10avx512f)
#else
FERRITE_EACH_HELPER(FERRITE_DECLARE, f4_u10advsimd, d2_u10advsimd)
#endif
}
// NOLINTEND(cppcoreguidelines-macro-usage, readability-identifier-naming)

namespace ferrite {

const CpuHelpers& cpu_helpers([[maybe_unused]] InstructionSet set) {
#ifdef __x86_64__
  static constexpr CpuHelpers kAvx2{FERRITE_EACH_HELPER(FERRITE_ADDRESSES, f8_u10avx2, d4_u10avx2)};
  static constexpr CpuHelpers kAvx512{FERRITE_EACH_HELPER(FERRITE_ADDRESSES, f16_u10avx512f, d8_u10avx512f)};
  return set == InstructionSet::avx512 ? kAvx512 : kAvx2;
#else
  static constexpr CpuHelpers kNeon{FERRITE_EACH_HELPER(FERRITE_ADDRESSES, f4_u10advsimd, d2_u10advsimd)};
  return kNeon;
#endif
}

}  // namespace ferrite
