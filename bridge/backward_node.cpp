#include "bridge/backward_node.h"

#include <torch/csrc/autograd/functions/basic_ops.h>
#include <torch/csrc/autograd/functions/utils.h>
#include <torch/csrc/autograd/saved_variable.h>
#include <torch/csrc/dynamo/compiled_autograd.h>

#include <mutex>

#include "bridge/backward_operator.h"
#include "bridge/backward_pass.h"
#include "support/ranges.h"

namespace ferrite {
namespace {

namespace autograd = torch::autograd;
namespace compiled = torch::dynamo::autograd;

/// PyTorch 2.11 shares its nodes, and later ones count their references in them.
template <class Made, class... Arguments>
auto make_node(Arguments&&... arguments) {
  if constexpr (std::is_base_of_v<c10::intrusive_ptr_target, Made>) {
    return c10::make_intrusive<Made>(std::forward<Arguments>(arguments)...);
  } else {
    return std::shared_ptr<Made>(new Made(std::forward<Arguments>(arguments)...), [](Made* node) { deleteNode(node); });
  }
}

/// Else a derivative of the gradients would be zero, without a word.
void forbid_derivatives(autograd::variable_list& gradients, autograd::edge_list sources) {
  const auto error = make_node<autograd::Error>(kNoSecondDerivative, std::move(sources));
  for (at::Tensor& gradient : gradients) {
    if (!gradient.defined()) continue;
    gradient = gradient.tensor_data();
    autograd::set_history(gradient, error);
  }
}

class BackwardNode final : public autograd::Node {
 public:
  BackwardNode(std::shared_ptr<const Function> function, autograd::edge_list edges, std::span<c10::IValue> saved)
      : Node(std::move(edges)), function_(std::move(function)) {
    // The symbols come first.
    for (; !saved.empty() && saved.front().isInt(); saved = saved.subspan(1)) integers_.emplace_back(saved[0].toInt());
    tensors_.reserve(saved.size());
    for (c10::IValue& value : saved) {
      if (!value.isTensor() && !value.isNone()) others_.emplace_back(length(tensors_), value);
      tensors_.emplace_back(value.isTensor() ? std::move(value).toTensor() : at::Tensor(), false);
    }
  }

  std::string name() const override { return "FerriteBackward"; }
  void will_release_variables() override { is_last_run_ = true; }
  void release_variables() override {
    const std::scoped_lock lock(mutex_);
    for (autograd::SavedVariable& tensor : tensors_) tensor.reset_data();
  }

  void compiled_args(compiled::CompiledNodeArgs& key) const override {
    TORCH_CHECK_NOT_IMPLEMENTED(others_.empty(), "Compiled autograd cannot hold the objects that this graph saves.");
    key.collect(number_for_operator(function_));
    key.collect(integers_);
    key.collect(tensors_, false);
    for (uint32_t k = 0; k < num_inputs(); ++k) key.collect(input_metadata(k));
    key.collect(next_edges());
  }

  autograd::variable_list apply_with_saved(const autograd::variable_list& given,
                                           compiled::SwapSavedVariables& swap) override {
    const auto each_part = [&](auto visit) {
      visit(integers_);
      visit(tensors_);
      for (uint32_t k = 0; k < num_inputs(); ++k) visit(mutable_input_metadata(k));
      visit(next_edges());
    };
    each_part([&](auto& part) { swap.before(part); });
    autograd::variable_list gradients = trace_backward(*this, function_, integers_, unpacked(), given, swap);
    each_part([&](auto& part) { swap.after(part); });
    return gradients;
  }

 protected:
  // NOLINTNEXTLINE(cppcoreguidelines-rvalue-reference-param-not-moved): its elements are
  autograd::variable_list apply(autograd::variable_list&& given) override {
    std::ignore = function_->backward->get();  // Ctrl-C during the wait then leaves the saved tensors
    std::vector<c10::IValue> values = saved_values();
    const std::vector<int64_t> absent = find_absent(given);
    autograd::edge_list sources;
    if (at::GradMode::is_enabled()) {
      sources = autograd::collect_next_edges(given);
      sources.insert(sources.end(), next_edges().begin(), next_edges().end());
    }
    for (int k = 0; k < length(given); ++k) {
      if (!given[k].defined()) given[k] = input_metadata(k).zeros_like();
      values.emplace_back(given[k].layout() == at::kStrided ? std::move(given[k]) : given[k].to_dense());
    }
    autograd::variable_list gradients = run_backward(*function_, std::move(values), absent);
    drop_unreached(function_->interface, absent, gradients);
    for (int k = 0; k < length(gradients); ++k) {
      const bool is_for_leaf = next_edge(k).function->num_outputs() == 0;
      if (is_for_leaf) unshare(gradients[k]);
    }
    if (!sources.empty()) forbid_derivatives(gradients, std::move(sources));
    return gradients;
  }

 private:
  autograd::variable_list unpacked() {
    const std::scoped_lock lock(mutex_);
    return mapped(tensors_, [](const autograd::SavedVariable& tensor) { return tensor.unpack(); });
  }

  std::vector<c10::IValue> saved_values() {
    std::vector<c10::IValue> values(integers_.begin(), integers_.end());
    for (at::Tensor& tensor : unpacked()) values.push_back(tensor.defined() ? std::move(tensor) : c10::IValue());
    for (const auto& [position, value] : others_) values[integers_.size() + position] = value;
    // The program then frees each tensor after its last use.
    if (is_last_run_) release_variables();
    return values;
  }

  std::shared_ptr<const Function> function_;
  std::vector<c10::SymInt> integers_;
  std::vector<autograd::SavedVariable> tensors_;
  std::vector<std::pair<int, c10::IValue>> others_;  // each with the position that it leaves empty in `tensors_`
  bool is_last_run_ = false;
};

}  // namespace

void record_for_backward(std::shared_ptr<const Function> function, std::span<const c10::IValue> arguments,
                         std::span<c10::IValue> outputs) {
  const Interface& interface = function->interface;
  autograd::edge_list edges = mapped(interface.gradients, [&](const Interface::Gradient& gradient) {
    return autograd::impl::gradient_edge(arguments[gradient.argument].toTensor());
  });
  const auto node =
      make_node<BackwardNode>(std::move(function), std::move(edges), outputs.subspan(interface.result_count));
  for (int k : interface.differentiable) autograd::set_history(outputs[k].toTensor(), node);
}

void link_to_running_node(const at::Tensor& tensor) {
  autograd::impl::set_gradient_edge(tensor, {autograd::get_current_node(), 0});
}

}  // namespace ferrite
