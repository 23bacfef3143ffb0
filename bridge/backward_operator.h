#pragma once
#include <torch/csrc/autograd/function.h>

#include "bridge/function.h"
#include "passes/joint.h"

/// Compiled autograd sees a function's backward program as one call of the operator `ferrite::backward`.
namespace ferrite {

/// By which the operator finds `function`, for as long as that lives.
int64_t number_for_operator(const std::shared_ptr<const Function>& function);

/// Adds the call to compiled autograd's graph. The sizes in `node`, and the other arguments, are its stand-ins.
/// It needs the GIL.
torch::autograd::variable_list trace_backward(const torch::autograd::Node& node,
                                              const std::shared_ptr<const Function>& function,
                                              const std::vector<c10::SymInt>& integers,
                                              const torch::autograd::variable_list& saved,
                                              const torch::autograd::variable_list& given,
                                              torch::dynamo::autograd::SwapSavedVariables& swap);

/// The bits of `Interface::Gradient::sources` that stand for the defined ones of `given`.
inline uint64_t find_present(const torch::autograd::variable_list& given) {
  uint64_t present = 0;
  for (size_t k = 0; k < given.size(); ++k) present |= given[k].defined() ? source_bit(k) : 0;
  return present;
}

/// As in eager, an argument that reaches only unused results gets no gradient, rather than zeros.
inline void drop_unreached(const Interface& interface, uint64_t present, torch::autograd::variable_list& gradients) {
  for (size_t k = 0; k < gradients.size(); ++k) {
    const uint64_t sources = interface.gradients[k].sources;
    if (sources != 0 && (sources & present) == 0) gradients[k].reset();
  }
}

}  // namespace ferrite
