#include "lowering/selection.h"

#include <utility>

#include "support/ranges.h"

namespace ferrite {
namespace {

void add_indexing(Node& node, const Selection& at) {
  for (const Tensor& index : at.indices) node.operands.push_back(broadcast(cast(index, DType::i64), at.sizes).value());
  node.name = at.complaint;
  node.exprs = at.coordinates;
  node.exprs.insert(node.exprs.end(), at.limits.begin(), at.limits.end());
}

}  // namespace

Tensor wrapped(const Tensor& index, const Expr& size) {
  const Tensor wide = cast(index, DType::i64);
  const Tensor from_end = wide + Argument{size};
  return where(less(wide, 0), from_end, wide);
}

Tensor fitted(const Call& call, const Tensor& x, const Shape& sizes, bool broadcasts) {
  const int added = length(sizes) - x.rank();
  only_if(added == 0 || (broadcasts && added > 0));
  Index at = identity_index(sizes);
  at.erase(at.begin(), at.begin() + added);
  std::vector<Expr> guards;
  Expr mismatch;
  for (int d = 0; d < x.rank(); ++d) {
    const Expr excess = x.size(d) - sizes[d + added];
    if (broadcasts && x.size(d) == 1) {
      at[d] = 0;
    } else if (excess != 0) {
      only_if(!excess.is_constant() && !call.environment().depends_on_data(excess));
      guards.push_back(x.size(d) - at[d] - 1);
      mismatch = mismatch + max(excess, -excess);
    }
  }
  if (guards.empty()) return broadcast(x, sizes);
  const Tensor inside = overlay(x, at, guards, broadcast(scalar_like(x, {Expr(0)}), sizes));
  const Tensor apart = constant(call.builder(), {.dtype = DType::i64, .device = x.device()}, {mismatch});
  return checked(inside, equal(apart, 0), "shape mismatch: the sizes of the indices and values do not agree");
}

Selection select_by_tensors(const Call& call, std::vector<std::optional<Tensor>> given) {
  const Shape& sizes = call.type(0).sizes;
  only_if(given.size() <= sizes.size());
  given.resize(sizes.size());
  std::vector<int> indexed;
  std::vector<Tensor> indices;
  Shape common;
  for (int d = 0; d < length(sizes); ++d) {
    const std::optional<Tensor>& index = given[d];
    if (!index) continue;
    only_if(index->dtype() == DType::i64 || index->dtype() == DType::i32);  // bytes and bools are masks
    indexed.push_back(d);
    indices.push_back(cast(*index, DType::i64));
    common = broadcast_sizes(common, index->sizes());
  }
  only_if(!indexed.empty());
  // The indices' dimensions replace adjacent indexed ones in place, and otherwise come first.
  const int front = indexed.back() - indexed.front() + 1 == length(indexed) ? indexed.front() : 0;

  Selection selection{.limits = permuted(sizes, indexed)};
  for (int d = 0; d < length(sizes); ++d) {
    if (!contains(indexed, d)) selection.sizes.push_back(sizes[d]);
  }
  selection.sizes.insert(selection.sizes.begin() + front, common.begin(), common.end());
  Index free = identity_index(selection.sizes);
  const Index of_indices(free.begin() + front, free.begin() + front + length(common));
  free.erase(free.begin() + front, free.begin() + front + length(common));

  for (int d = 0, k = 0; d < length(sizes); ++d) {
    if (!contains(indexed, d)) {
      selection.coordinates.push_back(free[d - k]);
      continue;
    }
    const Tensor index = wrapped(fitted(call, indices[k], common, true), sizes[d]);
    selection.indices.push_back(reindex(index, selection.sizes, of_indices));
    selection.coordinates.push_back(Expr::index(length(selection.sizes) + k++, sizes[d]));
  }
  return selection;
}

Selection select_slices(const Shape& sizes, int dimension, const Tensor& index) {
  only_if(is_integer(index.dtype()) && byte_size(index.dtype()) >= 4);
  Selection at{.sizes = sizes, .limits = {sizes[dimension]}};
  const Shape taken = index.sizes();
  at.sizes.insert(at.sizes.erase(at.sizes.begin() + dimension), taken.begin(), taken.end());
  at.coordinates = identity_index(at.sizes);
  const auto first = at.coordinates.begin() + dimension;
  at.indices = {reindex(index, at.sizes, {first, first + index.rank()})};
  at.coordinates.insert(at.coordinates.erase(first, first + index.rank()),
                        Expr::index(length(at.sizes), sizes[dimension]));
  return at;
}

Selection select_elements(const Shape& sizes, int dimension, const Tensor& index) {
  only_if(index.rank() == length(sizes) && is_integer(index.dtype()));
  Selection at{index.sizes(),
               identity_index(index.sizes()),
               {index},
               {sizes[dimension]},
               "index {0} is out of bounds for a dimension of size {1}"};
  at.coordinates[dimension] = Expr::index(index.rank(), sizes[dimension]);
  return at;
}

Tensor gather(const Tensor& x, const Selection& at) {
  Node node{.op = Op::gather, .operands = {x.value()}};
  add_indexing(node, at);
  return x.derive(std::move(node), x.dtype(), at.sizes);
}

void write(const Call& call, const Tensor& target, const Selection& at, const Tensor& source, ScalarOp function) {
  Node node{.op = Op::write, .function = function, .source = call.node().source};
  node.operands = {target.value(), broadcast(cast(source, target.dtype()), at.sizes).value()};
  add_indexing(node, at);
  if (call.is_on_cpu() && !at.indices.empty()) node.arguments = {{true}};
  call.builder().graph.append(std::move(node), std::vector<Type>());
  const Value first = call.aten_value(call.argument(0));
  if (call.environment().memory(first).value() == target.value()) call.environment().note_write(first);
}

Tensor writable(const Call& call, DType dtype) {
  if (call.may_overwrite() && call.type(0).dtype == dtype) return call.memory(0);
  return materialize(call.as(0, dtype), call.result().memory_strides());
}

}  // namespace ferrite
