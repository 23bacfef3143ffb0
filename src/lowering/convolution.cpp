#include <numeric>

#include "lowering/table.h"

namespace ferrite {
namespace {

Shape channels_last(const Shape& sizes) { return dense_strides(sizes, {0, 2, 3, 1}); }

Tensor in_channels_last(const Call& call, int k) {
  const Type& type = call.type(k);
  const Shape strides = channels_last(type.sizes);
  // The library tells the layout from the strides, also those of dimensions of size 1.
  if (same_strides(type.sizes, type.memory_strides(), strides)) return view(call.memory(k), type.sizes, strides, 0);
  return materialize(call.tensor(k), strides);
}

/// oneDNN and cuDNN work in channels-last order, and would otherwise convert each input and result themselves.
Tensor convolution(const Call& call) {
  const Type& type = call.result();
  only_if(type.rank() == 4 && is_float(type.dtype) && type.dtype != DType::f64 && !call.flag(6));
  only_if(!call.options().is_training);
  // cuDNN may round to TF32 in channels-last order where it would not in eager's: for odd numbers of channels.
  constexpr int kTensorCoreChannels = 8;
  const Shape& weight = call.type(1).sizes;
  only_if(call.is_on_cpu() || type.dtype != DType::f32 ||
          std::gcd(known_factor(weight[0]), known_factor(weight[1])) % kTensorCoreChannels == 0);
  Node node = call.node();
  node.operands = {in_channels_last(call, 0).value(), in_channels_last(call, 1).value()};
  node.arguments[0] = {OperandRef{0}};
  node.arguments[1] = {OperandRef{1}};
  node.arguments[2] = {};
  // Eager adds the bias in a pass of its own on the GPU, and before rounding on the CPU.
  const bool fuses_bias = call.is_given(2) && type.device.kind == DeviceKind::cuda;
  if (call.is_given(2) && !fuses_bias) {
    node.operands.push_back(call.memory(2).value());
    node.arguments[2] = {OperandRef{2}};
  }
  const Tensor y(call.builder(), call.builder().append(std::move(node), type.with_strides(channels_last(type.sizes))));
  if (!fuses_bias) return y;
  const Tensor bias = reshape(call.promoted(2), {type.sizes[1], 1, 1});
  return widened(load(y)) + bias;
}

}  // namespace

void add_convolution(Table& table) { table.formula("convolution", convolution); }

}  // namespace ferrite
