#pragma once
#include "compiler/plan.h"
#include "compiler/stages.h"
#include "kernel/backend.h"

namespace ferrite {

/// Writes a kernel's IR, and the code of each variant under the user's source lines, as `k<number in the program>.*`.
void dump_kernel(const Stages& stages, const DistinctKernel& kernel, const Backend& backend);

}  // namespace ferrite
