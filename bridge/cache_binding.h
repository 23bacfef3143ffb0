#pragma once
#include <pybind11/pybind11.h>

namespace ferrite {

void define_cache(pybind11::module_& module);

}  // namespace ferrite
