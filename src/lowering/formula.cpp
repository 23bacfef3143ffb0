#include "lowering/formula.h"

#include <algorithm>

#include "support/error.h"
#include "support/ranges.h"
#include "symbolic/division.h"

namespace ferrite {
namespace {

const Tensor& first_tensor(const std::vector<Operand>& operands) {
  const auto found = std::ranges::find_if(operands, [](const Operand& x) { return x.tensor() != nullptr; });
  check(found != operands.end(), "a formula needs a tensor");
  return *found->tensor();
}

}  // namespace

Tensor apply(ScalarOp function, const std::vector<Operand>& operands) {
  const Tensor& model = first_tensor(operands);
  return map(function, mapped(operands, [&](const Operand& x) { return x.beside(model); }));
}

Tensor where(const Tensor& condition, const Operand& chosen, const Operand& otherwise) {
  const Tensor model = first_tensor({chosen, otherwise});
  return map(ScalarOp::select, {condition, chosen.beside(model), otherwise.beside(model)});
}

Argument count_over(const Tensor& x, const std::vector<int>& dimensions) {
  return {product(permuted(x.sizes(), dimensions))};
}

Tensor coordinate(const Tensor& x, int dimension) {
  return iota(x.builder(), x.device(), x.sizes(), Expr::index(dimension, x.size(dimension)));
}

Tensor scalar_like(const Tensor& model, const Argument& number) {
  return constant(model.builder(), {.dtype = model.dtype(), .device = model.device()}, number);
}

Tensor sign(const Tensor& x) {
  const Tensor positive = cast(less(0, x), x.dtype());
  return positive - cast(less(x, 0), x.dtype());
}

Tensor copy_sign(const Tensor& magnitude, const Tensor& sign) {
  const DType bits = signed_type(magnitude.dtype());
  const Tensor sign_bit = bitcast(sign, bits) & Argument{Expr(lowest_integer(bits))};
  return bitcast(bitcast(abs(magnitude), bits) | sign_bit, magnitude.dtype());
}

// A failure is an index of 1 into a single element.
Tensor checked(const Tensor& x, const Tensor& holds, std::string complaint) {
  const Tensor single = scalar_like(holds, {true});
  Node check{.op = Op::gather,
             .operands = {single.value(), cast(~holds, DType::i64).value()},
             .exprs = {1},
             .name = std::move(complaint)};
  return where(holds.derive(std::move(check), DType::boolean, holds.sizes()), x, x);
}

Tensor place(const Tensor& piece, int dimension, const Expr& start, const Expr& step, const Tensor& base) {
  Index coordinates = identity_index(base.sizes());
  const Expr along = coordinates[dimension] - start;
  coordinates[dimension] = along / step;
  const std::vector<Expr> guards{along, piece.size(dimension) * step - along - 1, -(along % step)};
  return overlay(cast(piece, base.dtype()), std::move(coordinates), guards, base);
}

}  // namespace ferrite
