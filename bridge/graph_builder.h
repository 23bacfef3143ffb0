#pragma once
#include <pybind11/pybind11.h>

namespace ferrite {

/// Adds the classes that Python describes a graph with: Expr, Type, Operand, Effect and Graph.
void define_graph_builder(pybind11::module_& module);

}  // namespace ferrite
