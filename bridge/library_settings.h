#pragma once
#include <cstdint>
#include <optional>

#include "runtime/host.h"

namespace ferrite {

/// Nothing if the user has set a flag that only PyTorch's own matrix products honour, or a dispatch mode.
std::optional<BlasSettings> current_blas_settings();

/// A hash of the flags by which PyTorch chooses among the kernels of cuBLAS and cuDNN.
int64_t hash_library_settings();

}  // namespace ferrite
