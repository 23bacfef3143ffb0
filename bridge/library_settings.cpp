#include "bridge/library_settings.h"

#include <ATen/Context.h>
#include <c10/core/impl/TorchDispatchModeTLS.h>

#include "bridge/word_hash.h"

namespace ferrite {
namespace {

bool allows_tf32(at::Float32Op op) {
  return at::globalContext().float32Precision(at::Float32Backend::CUDA, op) == at::Float32Precision::TF32;
}

BlasSettings::SplitSums split_sums(at::CuBLASReductionOption option) {
  using enum BlasSettings::SplitSums;
  if (option == at::CuBLASReductionOption::AllowReducedPrecisionWithSplitK) return any;
  return option == at::CuBLASReductionOption::DisallowReducedPrecisionAllowSplitK ? in_float32 : none;
}

}  // namespace

std::optional<BlasSettings> current_blas_settings() {
  static const int kMajorVersion = static_cast<int>(at::detail::getCUDAHooks().versionCUDART() / 1000);
  const at::Context& flags = at::globalContext();
  if (flags.allowFP16AccumulationCuBLAS() || flags._SMCarveout_EXPERIMENTAL() ||
      c10::impl::TorchDispatchModeTLS::stack_len() > 0)
    return std::nullopt;
  return BlasSettings{kMajorVersion, allows_tf32(at::Float32Op::MATMUL), split_sums(flags.allowFP16ReductionCuBLAS()),
                      split_sums(flags.allowBF16ReductionCuBLAS())};
}

int64_t hash_library_settings() {
  const at::Context& flags = at::globalContext();
  WordHash hash;
  hash.add(allows_tf32(at::Float32Op::MATMUL), allows_tf32(at::Float32Op::CONV), flags.allowFP16ReductionCuBLAS(),
           flags.allowBF16ReductionCuBLAS(), flags.allowFP16AccumulationCuBLAS(),
           flags._SMCarveout_EXPERIMENTAL().value_or(0), flags.userEnabledCuDNN(), flags.benchmarkCuDNN(),
           flags.deterministicCuDNN(), flags.deterministicAlgorithms());
  return hash.value();
}

}  // namespace ferrite
