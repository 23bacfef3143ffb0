#pragma once
#include <torch/csrc/autograd/function.h>

#include "bridge/function.h"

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

}  // namespace ferrite
