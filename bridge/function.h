#pragma once
#include <ATen/core/ivalue.h>

#include <memory>
#include <vector>

#include "bridge/interface.h"
#include "bridge/pending_program.h"

namespace ferrite {

/// A captured graph, compiled: what a call runs, with no Python.
struct Function {
  Interface interface;
  std::vector<c10::IValue> constants;
  std::shared_ptr<PendingProgram> forward;
  std::shared_ptr<PendingProgram> backward;  // null if no result is differentiable
};

/// Runs the forward program, and tells autograd of writes, views and the way back. It needs no GIL.
/// No written argument may overlap another argument.
std::vector<c10::IValue> call(const std::shared_ptr<const Function>& function, std::vector<c10::IValue> arguments);

}  // namespace ferrite
