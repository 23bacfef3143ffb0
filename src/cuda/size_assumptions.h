#pragma once
#include <span>
#include <vector>

#include "kernel/kernel.h"

namespace ferrite::cuda {

/// For each size, what must divide it for vectors of `width` points along `axes` to be whole and aligned.
std::vector<int> helpful_factors(const Kernel& kernel, std::span<const int> axes, int width);

/// `kernel` with each `s<k>` replaced by `factors[k] * s<k>`. The simplifier then proves alignment by itself.
Kernel with_scaled_sizes(Kernel kernel, std::span<const int> factors);
/// An expression over scaled sizes, as one over the sizes that a launch passes.
Expr over_original_sizes(const Expr& expr, std::span<const int> factors);

/// Launch conditions under which each size is a multiple of its factor.
std::vector<Expr> divisibility_conditions(const Kernel& kernel, std::span<const int> factors);

/// Launch conditions under which 32 bits hold every offset, position and quotient of `kernel`.
std::vector<Expr> short_index_conditions(const Kernel& kernel);

}  // namespace ferrite::cuda
