#pragma once
#include "runtime/stretch.h"

namespace ferrite {

/// A call that is not recordable runs between the graphs.
Recordable is_recordable(const Callee& callee);

}  // namespace ferrite
