#pragma once
#include <pybind11/pybind11.h>

#include "graph/graph.h"

namespace ferrite {

/// A graph's value, where Python passes it as an argument: its class `Operand`.
struct Handle {
  Value value;
};

/// Adds the classes that Python describes a graph with: Expr, Type, Operand, Effect and Graph.
void define_graph_builder(pybind11::module_& module);

}  // namespace ferrite
