#pragma once
#include <span>

#include "bridge/function.h"

namespace ferrite {

/// Gives the differentiable results an autograd node that runs the backward program. It takes the saved values out of
/// `outputs`, which are the forward program's.
void record_for_backward(std::shared_ptr<const Function> function, std::span<const c10::IValue> arguments,
                         std::span<c10::IValue> outputs);

/// Makes `tensor` look like a result of the node that is running.
void link_to_running_node(const at::Tensor& tensor);

inline constexpr const char* kNoSecondDerivative =
    "Ferrite cannot differentiate the backward pass of a compiled function (double backward). Take the inner "
    "derivative inside the compiled function, with torch.func.grad, vjp, jacrev, jacfwd or hessian, as in "
    "torch.compile(torch.func.hessian(f), backend=\"ferrite\"); its result can be differentiated with backward(). "
    "Or leave this function uncompiled.";

}  // namespace ferrite
