#include <numeric>

#include "lowering/table.h"
#include "support/ranges.h"

// oneDNN and cuDNN work in channels-last order, and would otherwise convert each operand and result themselves. What
// lies between two convolutions is a formula, so no conversion is left between layers.
namespace ferrite {
namespace {

Type channels_last(const Type& type) { return type.with_strides(dense_strides(type.sizes, {0, 2, 3, 1})); }

Value in_channels_last(const Call& call, int k) {
  const Type& type = call.type(k);
  const Shape strides = channels_last(type).memory_strides();
  // The library tells the layout from the strides, also those of dimensions of size 1.
  const bool suits = same_strides(type.sizes, type.memory_strides(), strides);
  return (suits ? view(call.memory(k), type.sizes, strides, 0) : materialize(call.tensor(k), strides)).value();
}

/// The same call, on its first `count` arguments in channels-last order. The last of these is the weight.
Node reordered(const Call& call, int count, bool is_transposed) {
  const Type& weight = call.type(count - 1);
  only_if(weight.rank() == 4 && is_float(weight.dtype) && weight.dtype != DType::f64 && !is_transposed);
  // cuDNN may round to TF32 in channels-last order where it would not in eager's: for odd numbers of channels.
  constexpr int kTensorCoreChannels = 8;
  only_if(call.is_on_cpu() || weight.dtype != DType::f32 ||
          std::gcd(known_factor(weight.sizes[0]), known_factor(weight.sizes[1])) % kTensorCoreChannels == 0);
  Node node = call.node();
  node.operands = mapped(sequence(0, count), [&](int k) { return in_channels_last(call, k); });
  for (int k = 0; k < count; ++k) node.arguments[k] = {OperandRef{k}};
  return node;
}

Tensor convolution(const Call& call) {
  const Type& type = call.result();
  Node node = reordered(call, 2, call.flag(6));
  node.arguments[2] = {};
  // Eager adds the bias in a pass of its own on the GPU, and before rounding on the CPU.
  const bool fuses_bias = call.is_given(2) && type.device.kind == DeviceKind::cuda;
  if (call.is_given(2) && !fuses_bias) {
    node.operands.push_back(call.memory(2).value());
    node.arguments[2] = {OperandRef{2}};
  }
  const Tensor y(call.builder(), call.builder().append(std::move(node), channels_last(type)));
  if (!fuses_bias) return y;
  const Tensor bias = reshape(call.promoted(2), {type.sizes[1], 1, 1});
  return widened(load(y)) + bias;
}

/// The bias's gradient is a sum, which joins the kernel that computes the result's.
Results convolution_backward(const Call& call) {
  constexpr int kWanted = 10;
  Node node = reordered(call, 3, call.flag(7));
  auto& wanted = std::get<Argument::List>(node.arguments.at(kWanted).value);
  wanted.at(2) = {false};
  // Some versions' fake kernels give a gradient that is not wanted.
  const auto type_of = [&](int k) {
    const bool is_wanted = std::get<bool>(wanted[k].value);
    return is_wanted ? channels_last(call.result(k)) : Type::opaque();
  };
  std::vector<Type> types = mapped(sequence(0, 3), type_of);
  Builder& builder = call.builder();
  const std::vector<Value> made = builder.graph.append(std::move(node), types).results;
  Results results;
  for (int k = 0; k < 2; ++k) {
    results.emplace_back();
    if (call.result(k).is_tensor()) results[k] = types[k].is_tensor() ? Tensor(builder, made[k]) : call.zeros(k);
  }
  results.emplace_back(sum(call.float_tensor(0), {0, 2, 3}));
  return results;
}

}  // namespace

void add_convolution(Table& table) {
  table.formula("convolution", convolution);
  table.formulas("convolution_backward", convolution_backward);
}

}  // namespace ferrite
