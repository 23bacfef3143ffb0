#pragma once
#include <string>

#include "program/program.h"

namespace ferrite {

/// One line per instruction, for people to read. Registers are `r1`, slots `t0`, kernels `k0`.
std::string describe(const Program& program);

}  // namespace ferrite
