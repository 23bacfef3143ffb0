#pragma once
#include "program/program.h"

namespace ferrite {

/// See CanRecord. Any other call runs between the graphs.
bool is_recordable(const Callee& callee);

}  // namespace ferrite
