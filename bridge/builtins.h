#pragma once
#include "bridge/operator_call.h"

namespace ferrite {

/// Binds one of the callees of types/builtins.h.
BoundCall bind_builtin(const Callee& callee);

std::vector<std::string_view> builtin_names();

}  // namespace ferrite
