#pragma once
#include <string>

#include "cuda/schedule.h"
#include "kernel/kernel.h"

namespace ferrite::cuda {

/// CUDA C++ with one `__global__` function, `ferrite_kernel`, whose parameters are the words of a launch.
/// It includes only the device headers.
std::string emit_source(const Kernel& kernel, const Schedule& schedule);

}  // namespace ferrite::cuda
