#pragma once
#include "bridge/function.h"

namespace ferrite {

/// Runs the backward program. `values` are the saved ones, and then the given gradients, with zeros for those that
/// `absent` lists in order.
std::vector<at::Tensor> run_backward(const Function& function, std::vector<c10::IValue> values,
                                     c10::IntArrayRef absent);

/// The positions of the undefined ones.
std::vector<int64_t> find_absent(const std::vector<at::Tensor>& given);

/// As in eager, an argument that reaches only unused results gets no gradient, rather than zeros.
void drop_unreached(const Interface& interface, c10::IntArrayRef absent, std::vector<at::Tensor>& gradients);

/// Autograd would make the gradient a `.grad` as it is, and later write to it. So a view gets memory of its own while
/// another tensor has the same.
void unshare(at::Tensor& gradient);

}  // namespace ferrite
