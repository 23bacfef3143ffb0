#include <algorithm>

#include "lowering/in_place.h"
#include "lowering/table.h"
#include "support/ranges.h"

namespace ferrite {
namespace {

/// `x` with dimension `dimension` replaced by the dimensions of `index`.
Tensor take_along(const Tensor& x, int dimension, const Tensor& index) {
  Shape sizes = x.sizes();
  const Shape taken = index.sizes();
  sizes.erase(sizes.begin() + dimension);
  sizes.insert(sizes.begin() + dimension, taken.begin(), taken.end());
  Index coordinates = identity_index(sizes);
  const auto first = coordinates.begin() + dimension;
  const Tensor spread = reindex(index, sizes, {first, first + index.rank()});
  coordinates.insert(coordinates.erase(first, first + index.rank()), Expr::index(length(sizes), x.size(dimension)));
  return gather(x, sizes, std::move(coordinates), {spread}, {x.size(dimension)});
}

Tensor gather_along(const Call& call) {
  const Tensor x = call.tensor(0);
  const Tensor index = call.tensor(2);
  only_if(index.rank() == x.rank());
  const int dimension = call.dimension(1, x.rank());
  Index coordinates = identity_index(index.sizes());
  coordinates[dimension] = Expr::index(x.rank(), x.size(dimension));
  return gather(x, index.sizes(), std::move(coordinates), {index}, {x.size(dimension)});
}

/// The elements that `x[a, :, b]` selects, in a gather's terms.
struct Selection {
  Shape sizes;
  Index coordinates;
  std::vector<Tensor> indices;
  Shape limits;
};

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
    const Tensor wrapped = indices[k] + Argument{sizes[d]};
    const Tensor index = broadcast(where(less(indices[k], 0), wrapped, indices[k]), common);
    selection.indices.push_back(reindex(index, selection.sizes, of_indices));
    selection.coordinates.push_back(Expr::index(length(selection.sizes) + k++, sizes[d]));
  }
  return selection;
}

Tensor index_by_tensors(const Call& call) {
  const Selection at = select_by_tensors(call.type(0).sizes, call.tensors(1));
  return gather(call.tensor(0), at.sizes, at.coordinates, at.indices, at.limits);
}

void put_in_place(const Call& call) {
  const Selection at = select_by_tensors(call.type(0).sizes, call.tensors(1));
  // Where an index repeats, eager's CPU kernel and its deterministic mode let the last value win; a kernel need not.
  const auto is_single = [](const std::optional<Tensor>& index) { return !index || product(index->sizes()) == 1; };
  only_if(std::ranges::all_of(call.tensors(1), is_single));
  only_if(!call.flag(3) && call.type(2).dtype == call.type(0).dtype && call.type(2).rank() <= length(at.sizes));
  write_in_place(call, broadcast(call.tensor(2), at.sizes), at.coordinates, at.indices, at.limits);
}

}  // namespace

void add_indexing(Table& table) {
  table.formula("embedding", [](const Call& call) {
    const Tensor weight = call.tensor(0);
    return take_along(weight, 0, call.tensor(1));
  });
  table.formula("index_select", [](const Call& call) {
    const Tensor x = call.tensor(0);
    return take_along(x, call.dimension(1, x.rank()), call.tensor(2));
  });
  table.formula("gather", gather_along);
  table.formula("index.Tensor", index_by_tensors);
  table.add("index_put_", put_in_place);
}

}  // namespace ferrite
