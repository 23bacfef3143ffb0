#pragma once
#include "program/cpu_code.h"

namespace ferrite {

/// SLEEF's functions at the vector width of `set`, which the host must support.
const CpuHelpers& cpu_helpers(InstructionSet set);

}  // namespace ferrite
