#pragma once
#include <string_view>

#include "bridge/operator_call.h"

namespace ferrite {

/// Its arguments are a TritonCall (python/ferrite/_triton_call.py) and that call's values.
inline constexpr std::string_view kTritonCallee = "python:triton";

/// Triton makes the first launch of each kind, and the bridge repeats it.
BoundCall bind_triton_call(const Callee& callee);

/// Whether someone, such as a profiler, has asked Triton to see each launch. It takes the GIL.
bool triton_has_launch_hooks();

}  // namespace ferrite
