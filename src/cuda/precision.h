#pragma once
#include <vector>

#include "kernel/dependence.h"

namespace ferrite::cuda {

/// For each statement, whether a short approximation may replace it, because its error will vanish in the rounding to
/// half precision. That takes a kernel whose full-size float results are all half precision, and a value that is
/// computed for every point and reaches no step function: `floor(6 / 3)` must not be 1.
std::vector<bool> find_approximable(const Kernel& kernel, const std::vector<Dependence>& dependences);

}  // namespace ferrite::cuda
