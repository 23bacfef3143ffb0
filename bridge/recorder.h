#pragma once
#include <pybind11/pybind11.h>

namespace ferrite {

/// Adds `Recorder`, a dispatch mode that records ATen calls into a Graph, below PyTorch's autograd and
/// functionalization, and `Kind`, the metadata of its *stand-ins*: tensors that have no data.
///
/// A call like an earlier one, in its operator, the kinds of its tensors and its other arguments, is recorded as a copy
/// of that one. For the rest, a subclass in Python has these methods:
///
///     learn(op, args, kwargs)   adds the call to `graph`, and returns its results, with a Kind for each tensor
///     adopt(tensor)             makes a constant of a real tensor, through `name`
///     describe(number)          gives a text that identifies a symbolic number
void define_recorder(pybind11::module_& module);

}  // namespace ferrite
