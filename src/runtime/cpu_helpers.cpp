#include "runtime/cpu_helpers.h"

// sleef.h declares a vector function only to code that is compiled for its instruction set. Only generated code calls
// these, so their addresses are all that is needed here.
// NOLINTBEGIN(cppcoreguidelines-macro-usage, readability-identifier-naming)
// clang-format off
#define FERRITE_EACH_HELPER(visit, ...) \
  visit(exp, u10, __VA_ARGS__) visit(log, u10, __VA_ARGS__) visit(tanh, u10, __VA_ARGS__) \
  visit(erf, u10, __VA_ARGS__) visit(sin, u10, __VA_ARGS__) visit(cos, u10, __VA_ARGS__) \
  visit(expm1, u10, __VA_ARGS__) visit(log1p, u10, __VA_ARGS__) visit(exp2, u10, __VA_ARGS__) \
  visit(log2, u10, __VA_ARGS__) visit(log10, u10, __VA_ARGS__) visit(tan, u10, __VA_ARGS__) \
  visit(asin, u10, __VA_ARGS__) visit(acos, u10, __VA_ARGS__) visit(atan, u10, __VA_ARGS__) \
  visit(erfc, u15, __VA_ARGS__) visit(lgamma, u10, __VA_ARGS__) visit(atan2, u10, __VA_ARGS__) \
  visit(hypot, u05, __VA_ARGS__) visit(pow, u10, __VA_ARGS__) visit(fmod, , __VA_ARGS__)
// clang-format on
#define FERRITE_DECLARE(name, error, f32, f64, set) \
  void Sleef_##name##f32##_##error##set();          \
  void Sleef_##name##f64##_##error##set();
#define FERRITE_ADDRESSES(name, error, f32, f64, set) \
  &Sleef_##name##f32##_##error##set, &Sleef_##name##f64##_##error##set,

extern "C" {
#ifdef __x86_64__
FERRITE_EACH_HELPER(FERRITE_DECLARE, f8, d4, avx2)
FERRITE_EACH_HELPER(FERRITE_DECLARE, f16, d8, avx512f)
#else
FERRITE_EACH_HELPER(FERRITE_DECLARE, f4, d2, advsimd)
#endif
}
// NOLINTEND(cppcoreguidelines-macro-usage, readability-identifier-naming)

namespace ferrite {

const CpuHelpers& cpu_helpers([[maybe_unused]] InstructionSet set) {
#ifdef __x86_64__
  static constexpr CpuHelpers kAvx2{FERRITE_EACH_HELPER(FERRITE_ADDRESSES, f8, d4, avx2)};
  static constexpr CpuHelpers kAvx512{FERRITE_EACH_HELPER(FERRITE_ADDRESSES, f16, d8, avx512f)};
  return set == InstructionSet::avx2 ? kAvx2 : kAvx512;
#else
  static constexpr CpuHelpers kNeon{FERRITE_EACH_HELPER(FERRITE_ADDRESSES, f4, d2, advsimd)};
  return kNeon;
#endif
}

}  // namespace ferrite
