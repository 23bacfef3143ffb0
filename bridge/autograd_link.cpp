#include "bridge/autograd_link.h"

#include <torch/csrc/autograd/function.h>

namespace ferrite {

void link_to_running_node(const at::Tensor& tensor) {
  torch::autograd::impl::set_gradient_edge(tensor, {torch::autograd::get_current_node(), 0});
}

}  // namespace ferrite
