#include "bridge/function.h"

#include <ATen/core/Tensor.h>
#include <c10/core/GradMode.h>
#include <c10/core/InferenceMode.h>

#include <span>

#include "bridge/backward_node.h"
#include "support/ranges.h"

namespace ferrite {
namespace {

/// A result may be an argument, another result or a saved tensor, whose history must stay as it is.
void make_distinct(c10::IValue& result) {
  if (!result.isTensor() || !result.toTensor().defined()) return;
  const at::Tensor& tensor = result.toTensor();
  if (tensor.use_count() > 1 || tensor.is_view()) result = tensor.tensor_data();
}

}  // namespace

std::vector<c10::IValue> call(const std::shared_ptr<const Function>& function, std::vector<c10::IValue> arguments) {
  const Interface& interface = function->interface;
  check(length(arguments) == interface.argument_count, "the graph takes {} arguments, not {}", interface.argument_count,
        arguments.size());
  for (int k : interface.versioned) arguments[k].unsafeToTensorImpl()->bump_version();
  std::vector<c10::IValue> results =
      function->forward->get().run(arguments, function->constants, interface.result_count);
  std::ranges::for_each(std::span(results).first(interface.result_count), make_distinct);
  if (function->backward && !c10::InferenceMode::is_enabled()) record_for_backward(function, arguments, results);
  return mapped(interface.outputs, [&](const Interface::Output& output) -> c10::IValue {
    const c10::IValue& source = output.is_argument ? arguments[output.index] : results[output.index];
    if (!output.shaped_like) return source;
    const at::Tensor& view = results[*output.shaped_like].toTensor();
    const c10::AutoGradMode as_in_the_graph(output.view_has_history || c10::GradMode::is_enabled());
    return source.toTensor().as_strided(view.sizes(), view.strides(), view.storage_offset());
  });
}

}  // namespace ferrite
