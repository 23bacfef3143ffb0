#pragma once
#include <vector>

#include "kernel/kernel.h"
#include "program/kernel_variant.h"

namespace ferrite::cuda {

/// The variants of `kernel`, from the one that assumes most to the one that assumes nothing:
///
///  1. aligned addresses, 32-bit indices, and symbolic sizes that are multiples of the vector;
///  2. the same without the multiples, if there were any;
///  3. any alignment, and 64-bit indices.
///
/// If rows have a symbolic length, each of these is split by that length: a launch takes the variant with the
/// nearest bound that covers its rows. If their number is symbolic, long rows are split by that too. Columns of
/// symbolic length are split by their length and their number, and a launch takes the nearest in both.
std::vector<KernelVariant> list_variants(const Kernel& kernel, Launches launches, int architecture,
                                         int multiprocessors);

}  // namespace ferrite::cuda
