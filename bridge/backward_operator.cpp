#include "bridge/backward_operator.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <pybind11/pybind11.h>
#include <torch/csrc/dynamo/compiled_autograd.h>
#include <torch/library.h>

#include <map>
#include <mutex>

#include "bridge/backward_pass.h"
#include "support/ranges.h"

namespace ferrite {
namespace {

namespace compiled = torch::dynamo::autograd;
using Tensors = torch::autograd::variable_list;
using Sizes = std::vector<c10::SymInt>;

/// The numbers are never used again, since compiled autograd keeps its graphs by them.
struct Numbered {
  std::mutex mutex;
  int64_t next = 0;
  std::map<int64_t, std::weak_ptr<const Function>> functions;
};

Numbered& numbered() {
  static Numbered all;
  return all;
}

std::shared_ptr<const Function> find_function(int64_t number) {
  const std::scoped_lock lock(numbered().mutex);
  std::shared_ptr<const Function> function = numbered().functions[number].lock();
  check(function != nullptr, "the function of this backward pass is gone");
  return function;
}

/// The results are contiguous, like the `examples`, and share no memory, as an operator's must not.
Tensors run_operator(int64_t number, c10::IntArrayRef integers, const c10::List<std::optional<at::Tensor>>& tensors,
                     c10::IntArrayRef absent, at::TensorList /*examples*/) {
  std::vector<c10::IValue> values(integers.begin(), integers.end());
  for (const std::optional<at::Tensor>& tensor : tensors.vec()) values.emplace_back(tensor);
  Tensors gradients = run_backward(*find_function(number), std::move(values), absent);
  for (at::Tensor& gradient : gradients) {
    const bool is_own = gradient.use_count() == 1 && gradient.storage().use_count() == 1;
    if (!is_own || !gradient.is_contiguous() || gradient.storage_offset() != 0)
      gradient = gradient.clone(at::MemoryFormat::Contiguous);
  }
  return gradients;
}

/// What compiled autograd's graph calls. `options` and the packed sizes describe the given gradients, and then those
/// to return.
Tensors call_operator(int64_t number, const std::vector<at::TensorOptions>& options, const Tensors& given,
                      compiled::PackedArgs packed) {
  const auto integers = packed.unpack<Sizes>();
  c10::List<std::optional<at::Tensor>> tensors;
  for (const at::Tensor& saved : packed.unpack<Tensors>())
    tensors.push_back(saved.defined() ? std::optional(saved) : std::nullopt);
  Tensors examples;
  for (size_t k = 0; k < options.size(); ++k) {
    const auto sizes = packed.unpack<Sizes>();
    if (k < given.size()) {
      tensors.push_back(given[k].defined() ? given[k] : at::zeros_symint(sizes, options[k]));
    } else {
      examples.push_back(at::empty({}, options[k]).expand_symint(sizes));
    }
  }
  const std::vector<int64_t> absent = find_absent(given);
  std::vector<c10::IValue> stack{number, c10::SymIntArrayRef(integers), tensors, absent, examples};
  c10::Dispatcher::singleton().findSchemaOrThrow("ferrite::backward", "").callBoxed(stack);
  Tensors gradients = stack.front().toTensorVector();
  drop_unreached(find_function(number)->interface, absent, gradients);
  return gradients;
}

// NOLINTNEXTLINE(bugprone-throwing-static-initialization, cert-err58-cpp): PyTorch's way to register
TORCH_LIBRARY_FRAGMENT(ferrite, library) {
  library.def(
      "backward(int number, SymInt[] integers, Tensor?[] tensors, int[] absent, Tensor[] examples) -> Tensor[]");
  library.impl("backward", c10::DispatchKey::CompositeExplicitAutograd, &run_operator);
}

}  // namespace

int64_t number_for_operator(const std::shared_ptr<const Function>& function) {
  Numbered& all = numbered();
  const std::scoped_lock lock(all.mutex);
  std::erase_if(all.functions, [](const auto& entry) { return entry.second.expired(); });
  const auto known = std::ranges::find(all.functions, function, [](const auto& entry) { return entry.second.lock(); });
  return (known != all.functions.end() ? known : all.functions.emplace(all.next++, function).first)->first;
}

Tensors trace_backward(const torch::autograd::Node& node, const std::shared_ptr<const Function>& function,
                       const Sizes& integers, const Tensors& saved, const Tensors& given,
                       compiled::SwapSavedVariables& swap) {
  pybind11::module_::import("ferrite._backward_operator");
  compiled::PackedArgs packed;
  std::vector<at::TypePtr> schema;
  const auto pack = [&]<class Part>(const Part& part) {
    packed.pack(part);
    schema.push_back(compiled::IValuePacker<Part>::packed_type());
  };
  pack(integers);
  pack(saved);
  std::vector<at::TensorOptions> options;
  const auto describe = [&](const torch::autograd::InputMetadata& gradient) {
    options.push_back(gradient.options());
    pack(gradient.shape_as_dim_vector().vec());
  };
  for (uint32_t k = 0; k < node.num_inputs(); ++k) describe(node.input_metadata(k));
  for (const torch::autograd::Edge& edge : node.next_edges()) describe(edge.function->input_metadata(edge.input_nr));

  const auto apply = [options, number = number_for_operator(function)](const Tensors& gradients,
                                                                       const std::vector<c10::IValue>& arguments) {
    return call_operator(number, options, gradients, compiled::PackedArgs(arguments));
  };
  const auto& python = compiled::getPyCompilerInterface();
  const std::string name = python->bind_function(swap.get_py_compiler(), node.name(), apply, schema,
                                                 /*is_custom_function=*/true, /*is_traceable=*/true);
  using Metadata = std::vector<std::optional<torch::autograd::InputMetadata>>;
  return python->call_function(swap.get_py_compiler(), "apply_functional", name, given, packed.vec(),
                               compiled::IValuePacker<Metadata>::pack(compiled::get_input_metadata(node.next_edges())));
}

}  // namespace ferrite
