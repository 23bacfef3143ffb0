#include "lowering/formula.h"

#include <algorithm>

#include "support/error.h"
#include "support/ranges.h"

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

Tensor gather(const Tensor& x, const Shape& sizes, Index coordinates, const std::vector<Tensor>& indices,
              const Shape& limits) {
  Node node{.op = Op::gather, .operands = {x.value()}, .exprs = std::move(coordinates)};
  for (const Tensor& index : indices) node.operands.push_back(broadcast(cast(index, DType::i64), sizes).value());
  node.exprs.insert(node.exprs.end(), limits.begin(), limits.end());
  return x.derive(std::move(node), x.dtype(), sizes);
}

}  // namespace ferrite
