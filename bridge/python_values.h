#pragma once
#include <ATen/core/ivalue.h>
#include <pybind11/pybind11.h>

#include "bridge/operator_call.h"

namespace ferrite {

/// Tensors, numbers and `None` become what the dispatcher takes; any other object is only carried along.
c10::IValue from_python(pybind11::handle object);
std::vector<c10::IValue> all_from_python(pybind11::handle list_or_tuple);
pybind11::object to_python(const c10::IValue& value);

/// Binds a call of the Python function in argument 0 on the other arguments. That function returns a list.
BoundCall bind_python_call(const Callee& callee);

}  // namespace ferrite
