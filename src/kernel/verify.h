#pragma once
#include "kernel/kernel.h"

namespace ferrite {

/// Throws, naming the statement, unless `kernel` keeps the rules of kernel.h that can be seen in the kernel alone.
void verify(const Kernel& kernel);

}  // namespace ferrite
