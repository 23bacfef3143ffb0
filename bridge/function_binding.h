#pragma once
#include <pybind11/pybind11.h>

namespace ferrite {

/// Adds the classes that Python compiles, stores and calls graphs with.
void define_functions(pybind11::module_& module);

}  // namespace ferrite
