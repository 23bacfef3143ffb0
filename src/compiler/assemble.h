#pragma once
#include <vector>

#include "compiler/plan.h"
#include "program/program.h"

namespace ferrite {

/// Writes the instructions that carry out `plan`. Variant `v` of a kernel is the program's kernel `first_recipe + v`.
Program assemble(const Plan& plan, const std::vector<DistinctKernel>& kernels);

}  // namespace ferrite
