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

Selection select_by_tensors(const Shape& sizes, std::vector<std::optional<Tensor>> given) {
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
    const Tensor index = broadcast(wrapped(indices[k], sizes[d]), common);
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
