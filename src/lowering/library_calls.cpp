#include <algorithm>

#include "lowering/table.h"
#include "support/ranges.h"
#include "symbolic/division.h"
#include "symbolic/translate.h"

namespace ferrite {
namespace {

/// cuBLAS's tensor-core kernels need rows that start on 16-byte boundaries, and its others are several times slower.
constexpr int kRowAlignment = 16;
/// Multiply-adds from which a product is worth a copy to aligned rows.
constexpr int64_t kLargeProduct = int64_t{1} << 30;

bool wants_aligned_rows(const Call& call, int left) {
  const Type& type = call.result();
  return type.device.kind == DeviceKind::cuda && is_half(type.dtype) && type.rank() == 2 &&
         estimate(product(type.sizes) * call.type(left).sizes[1]) >= kLargeProduct;
}

/// The distance between the rows of a matrix whose rows hold `size` elements.
Expr aligned_pitch(const Expr& size, DType dtype) {
  const int elements = kRowAlignment / byte_size(dtype);
  return size.is_constant() ? ceil_div(size, elements) * elements : size;
}

Tensor factor(const Call& call, int k, bool aligns_rows) {
  const Type& type = call.type(k);
  if (!aligns_rows) return call.memory(k);
  const Order order = order_by_strides(type.memory_strides());
  const Expr& pitch = type.memory_strides()[order[0]];
  if (aligned_pitch(pitch, type.dtype) == pitch) return call.memory(k);
  // Stored row by row, so that a matrix and its transpose share one copy.
  const Shape strides{aligned_pitch(type.sizes[order[1]], type.dtype), 1};
  return view(materialize(permute(call.tensor(k), order), strides), type.sizes, permuted(strides, order), 0);
}

Tensor matmul(const Call& call, int left, const std::optional<Tensor>& addend = {}) {
  const Type& type = call.result();
  only_if(is_float(type.dtype) && call.type(left).dtype == type.dtype && call.type(left + 1).dtype == type.dtype);
  const bool aligns_rows = wants_aligned_rows(call, left);
  Node node{.op = Op::matmul,
            .operands = {factor(call, left, aligns_rows).value(), factor(call, left + 1, aligns_rows).value()}};
  if (addend) node.operands.push_back(addend->value());
  const Shape strides =
      aligns_rows ? Shape{aligned_pitch(type.sizes[1], type.dtype), 1} : contiguous_strides(type.sizes);
  return {call.builder(), call.builder().append(std::move(node), type.with_strides(strides))};
}

Tensor matmul_with_addend(const Call& call) {
  const Type& type = call.result();
  only_if(call.real(3) == 1 && call.real(4) == 1 && call.type(0).dtype == type.dtype);
  // cuBLAS adds a bias for free to a dense result. Otherwise the library first copies it there, which fusion avoids.
  const bool is_dense = !wants_aligned_rows(call, 1) || aligned_pitch(type.sizes[1], type.dtype) == type.sizes[1];
  if (type.device.kind == DeviceKind::cuda ? is_dense : is_half(type.dtype)) return matmul(call, 1, call.memory(0));
  const Tensor product = widened(load(matmul(call, 1)));
  return product + call.promoted(0);
}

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
  only_if(!call.environment().is_training());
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

void add_library_calls(Table& table) {
  table.formula("mm bmm", [](const Call& call) { return matmul(call, 0); });
  table.formula("addmm", matmul_with_addend);
  table.formula("convolution", convolution);
}

}  // namespace ferrite
