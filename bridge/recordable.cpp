#include "bridge/recordable.h"

#include <set>
#include <string_view>

#include "bridge/triton_call.h"

namespace ferrite {
namespace {

/// An operator that waited for the GPU would only make a recording fail. But one that keeps something on the host, or
/// in a cache of plans, would give wrong results later, so each is listed by name.
const std::set<std::string_view>& recordable_operators() {
  static const std::set<std::string_view> kNames{
      "aten::convolution.default",
      "aten::convolution_backward.default",
      "aten::_scaled_dot_product_cudnn_attention.default",
      "aten::_scaled_dot_product_cudnn_attention_backward.default",
      "aten::_scaled_dot_product_flash_attention.default",
      "aten::_scaled_dot_product_flash_attention_backward.default",
      "aten::_scaled_dot_product_efficient_attention.default",
      "aten::max_pool2d_with_indices.default",
      "aten::max_pool2d_with_indices_backward.default",
      "aten::avg_pool2d.default",
      "aten::avg_pool2d_backward.default",
      "aten::_adaptive_avg_pool2d.default",
      "aten::_adaptive_avg_pool2d_backward.default",
      "aten::grid_sampler_2d.default",
      "aten::topk.default",
  };
  return kNames;
}

}  // namespace

Recordable is_recordable(const Callee& callee) {
  if (callee.name == kTritonCallee) return Recordable::in_place;
  if (!recordable_operators().contains(callee.name)) return Recordable::no;
  const c10::FunctionSchema& schema = schema_of(callee);
  const auto is_off = [&](std::string_view name) {
    const std::optional<int> position = schema.argumentIndexWithName(name);
    if (!position) return true;
    const BasicArgument<Number>& given = callee.arguments.at(*position);
    const auto* real = given.get<double>();
    const auto* flag = given.get<bool>();
    const auto* integer = given.get<Number>();
    return (real != nullptr && *real == 0) || (flag != nullptr && !*flag) ||
           (integer != nullptr && integer->base == 0 && integer->addend == 0);
  };
  // A library's random numbers advance only in PyTorch's own captures, which stop other threads from drawing any.
  // A backward pass draws none. The efficient attention saves its seeds on the CPU, but on the GPU when it is captured.
  const bool draws = !is_off("dropout_p") && !callee.name.ends_with("_backward.default");
  const bool saves_seeds = callee.name.find("efficient") != std::string::npos && !is_off("compute_log_sumexp");
  return draws || saves_seeds ? Recordable::no : Recordable::with_copies;
}

}  // namespace ferrite
