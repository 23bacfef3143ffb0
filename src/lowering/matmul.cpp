#include <algorithm>

#include "lowering/table.h"
#include "symbolic/division.h"
#include "symbolic/translate.h"

namespace ferrite {
namespace {

/// cuBLAS's fast half-precision kernels need rows of a multiple of this many elements. Its others are several times
/// slower, which an odd vocabulary size makes the largest cost of a language model.
constexpr int kRowMultiple = 8;
/// From this size in all three dimensions on, a product costs more than a padded copy of its operands.
constexpr int64_t kWorthPadding = 256;

/// The sizes of an [m, k] by [k, n] product.
struct Extents {
  Expr m;
  Expr k;
  Expr n;

  bool operator==(const Extents&) const = default;
};

Order memory_order(const Call& call, int k) { return order_by_strides(call.type(k).memory_strides()); }

/// Larger extents for the product of arguments `left` and `left + 1`, if it is faster that way.
std::optional<Extents> padded_extents(const Call& call, int left) {
  const Type& type = call.result();
  if (type.device.kind != DeviceKind::cuda || !is_half(type.dtype) || type.rank() != 2) return std::nullopt;
  const Extents own{type.sizes[0], call.type(left).sizes[1], type.sizes[1]};
  if (std::min({estimate(own.m), estimate(own.k), estimate(own.n)}) < kWorthPadding) return std::nullopt;
  const auto padded = [](const Expr& size, bool is_row) {
    return is_row && size.is_constant() ? ceil_div(size, kRowMultiple) * kRowMultiple : size;
  };
  const bool left_is_transposed = memory_order(call, left)[0] == 1;
  const bool right_is_transposed = memory_order(call, left + 1)[0] == 1;
  const Extents larger{padded(own.m, left_is_transposed), padded(own.k, !left_is_transposed || right_is_transposed),
                       padded(own.n, true)};
  return larger == own ? std::nullopt : std::optional(larger);
}

/// Argument `k`, filled up with zeros. It is padded in memory order, so that a matrix and its transpose share the copy.
Tensor padded_factor(const Call& call, int k, const Shape& sizes) {
  if (sizes == call.type(k).sizes) return call.memory(k);
  const Order order = memory_order(call, k);
  const Tensor x = permute(call.tensor(k), order);
  Type larger = x.type();
  larger.sizes = permuted(sizes, order);
  const Index at = identity_index(larger.sizes);
  const Tensor zeros = constant(call.builder(), larger, {Expr(0)});
  const Tensor padded = overlay(x, at, {x.size(0) - at[0] - 1, x.size(1) - at[1] - 1}, zeros);
  return view(materialize(padded, contiguous_strides(larger.sizes)), sizes, dense_strides(sizes, order), 0);
}

Tensor library_product(const Call& call, const Shape& sizes, std::vector<Value> operands) {
  Type type = call.result().with_strides(contiguous_strides(sizes));
  type.sizes = sizes;
  return {call.builder(), call.builder().append({.op = Op::matmul, .operands = std::move(operands)}, std::move(type))};
}

void require_float_factors(const Call& call, int left) {
  const DType dtype = call.result().dtype;
  only_if(is_float(dtype) && call.type(left).dtype == dtype && call.type(left + 1).dtype == dtype);
}

Tensor matmul(const Call& call, int left) {
  require_float_factors(call, left);
  const Shape& sizes = call.result().sizes;
  const std::optional<Extents> padded = padded_extents(call, left);
  if (!padded) return library_product(call, sizes, {call.memory(left).value(), call.memory(left + 1).value()});
  const auto& [m, k, n] = *padded;
  const Tensor product = library_product(
      call, {m, n}, {padded_factor(call, left, {m, k}).value(), padded_factor(call, left + 1, {k, n}).value()});
  return reindex(load(product), sizes, identity_index(sizes));
}

Tensor matmul_with_addend(const Call& call) {
  const Type& type = call.result();
  require_float_factors(call, 1);
  only_if(call.real(3) == 1 && call.real(4) == 1 && call.type(0).dtype == type.dtype);
  // cuBLAS adds a bias for free, and half precision gains from being rounded once. For the rest the library would
  // first copy the addend into the result, which fusion avoids.
  if ((type.device.kind == DeviceKind::cuda || is_half(type.dtype)) && !padded_extents(call, 1)) {
    return library_product(call, type.sizes, {call.memory(1).value(), call.memory(2).value(), call.memory(0).value()});
  }
  const Tensor product = matmul(call, 1);
  const Tensor elements = widened(product.type().in_memory() ? load(product) : product);
  return elements + call.promoted(0);
}

/// The cast becomes the product's prologue, so the weight is read as bytes.
Tensor matmul_with_int8_weight(const Call& call) {
  const DType dtype = call.result().dtype;
  only_if(call.is_on_cpu() && is_float(dtype) && call.type(0).dtype == dtype && call.type(1).dtype == DType::i8);
  const Tensor weight = permute(cast(call.tensor(1), dtype), {1, 0});
  const Tensor stored = materialize(weight, dense_strides(weight.sizes(), {1, 0}));
  const Tensor product = library_product(call, call.result().sizes, {call.memory(0).value(), stored.value()});
  return widened(load(product)) * call.promoted(2);
}

}  // namespace

void add_matmul(Table& table) {
  table.formula("mm bmm", [](const Call& call) { return matmul(call, 0); });
  table.formula("addmm", matmul_with_addend);
  table.formula("_weight_int8pack_mm", matmul_with_int8_weight);
}

}  // namespace ferrite
