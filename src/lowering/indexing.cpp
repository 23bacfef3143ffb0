#include "lowering/selection.h"
#include "lowering/table.h"
#include "support/ranges.h"

namespace ferrite {
namespace {

Tensor index_by_tensors(const Call& call) { return gather(call.tensor(0), select_by_tensors(call, call.tensors(1))); }

/// Where the mask is false, an index may be anything.
Tensor index_where_masked(const Call& call) {
  Selection at = select_by_tensors(call, call.tensors(2));
  const Tensor mask = call.as(1, DType::boolean);
  for (Tensor& index : at.indices) index = where(mask, index, 0);
  return where(mask, gather(call.tensor(0), at), call.filler(3));
}

/// The true places of the mask take the source's elements in order.
Tensor masked_scatter(const Call& call) {
  const Shape& sizes = call.result().sizes;
  only_if(call.type(1).dtype == DType::boolean && call.type(2).dtype == call.result().dtype);
  const Tensor mask = fitted(call, call.tensor(1), sizes, true);
  const Tensor taken = reshape(scan(ScalarOp::add, cast(reshape(mask, {product(sizes)}), DType::i64), 0), sizes);
  // One more element, in front, serves the places before the first true one even if the source is empty.
  const Expr count = product(call.type(2).sizes);
  const Tensor source = reshape(call.tensor(2), {count});
  const Tensor padded = place(source, 0, 1, 1, broadcast(scalar_like(source, {Expr(0)}), {count + 1}));
  Selection at = select_slices(padded.sizes(), 0, taken);
  at.complaint = "the source has fewer elements than the mask has true ones";
  const Tensor chosen = gather(padded, at);
  return where(mask, chosen, call.tensor(0));
}

Tensor take(const Call& call) {
  const Expr count = product(call.type(0).sizes);
  return gather(reshape(call.tensor(0), {count}), select_slices({count}, 0, wrapped(call.tensor(1), count)));
}

}  // namespace

void add_indexing(Table& table) {
  table.formula("embedding", [](const Call& call) {
    return gather(call.tensor(0), select_slices(call.type(0).sizes, 0, call.tensor(1)));
  });
  table.formula("index_select", [](const Call& call) {
    const Tensor x = call.tensor(0);
    return gather(x, select_slices(x.sizes(), call.dimension(1, x.rank()), call.tensor(2)));
  });
  table.formula("gather", [](const Call& call) {
    const Tensor x = call.tensor(0);
    return gather(x, select_elements(x.sizes(), call.dimension(1, x.rank()), call.tensor(2)));
  });
  table.formula("index.Tensor _unsafe_index.Tensor", index_by_tensors);
  table.formula("_unsafe_masked_index", index_where_masked);
  table.formula("masked_scatter", masked_scatter);
  table.formula("take", take);
}

}  // namespace ferrite
