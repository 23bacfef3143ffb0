#pragma once
#include <ATen/core/TensorBody.h>

namespace ferrite {

/// Makes a new tensor depend, for autograd, on the node whose backward is running, and so on all of that node's inputs.
void link_to_running_node(const at::Tensor& tensor);

}  // namespace ferrite
