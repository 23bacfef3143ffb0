#include "passes/products.h"

#include <algorithm>

#include "graph/indexing.h"
#include "passes/convolutions.h"
#include "passes/factors.h"
#include "passes/freeze.h"
#include "support/ranges.h"
#include "symbolic/division.h"
#include "symbolic/translate.h"

namespace ferrite {
namespace {

/// Where each element of a factor takes part in more products than this, a pass of its own costs next to nothing.
constexpr int64_t kMostUsesOfPrologue = 1024;
/// A result with no more elements gives threads too little to share, unless its sums are split.
constexpr int64_t kSmallResult = int64_t{128} * 128;
constexpr int64_t kShortestPart = 1024;
constexpr int64_t kMostParts = 32;
/// A frozen factor with fewer columns would leave most of a tile idle.
constexpr int64_t kFewestPackedColumns = 16;

Tensor transposed(const Tensor& x) { return permute(x, x.rank() == 2 ? Order{1, 0} : Order{0, 2, 1}); }

/// The parts of equal length along the last dimension of a matrix, as a batch. Zeros fill the last.
Tensor in_parts(const Tensor& matrix, int64_t parts) {
  Type type = matrix.type();
  type.sizes = {parts, matrix.size(0), ceil_div(matrix.size(1), parts)};
  const Index at = identity_index(type.sizes);
  const Expr along = (at[0] * type.sizes[2]) + at[2];
  return overlay(matrix, {at[1], along}, {matrix.size(1) - along - 1}, constant(matrix.builder(), type, {0.0}));
}

/// It depends on no number of threads, and so neither does the result.
int64_t count_parts(const Type& result, const Expr& depth) {
  if (result.rank() != 2 || !depth.is_constant() || estimate(product(result.sizes)) > kSmallResult) return 1;
  const int64_t most = std::min(kMostParts, depth.constant() / kShortestPart);
  for (int64_t parts = most; 2 * parts > most; --parts) {
    if (depth.constant() % parts == 0) return parts;
  }
  return std::max<int64_t>(most, 1);
}

/// The two factors' expressions may differ, and be equal by a guard that only the front end knows.
Expr depth_of(const Graph& graph, const Node& node) {
  const Expr& left = graph.types[node.operands[0]].sizes.back();
  return left.is_constant() ? left : graph.types[node.operands[1]].sizes.end()[-2];
}

/// A sum starts from zero, which makes a negative zero positive.
Tensor outer_product(const Tensor& column, const Tensor& row) {
  const Tensor zero = identity_like(ScalarOp::add, cast(row, DType::f32));
  return map(ScalarOp::fma, {cast(column, DType::f32), cast(row, DType::f32), zero});
}

Tensor multiply(const Graph& graph, const Node& node, const Factors& factors, const ProductCosts& costs) {
  const Type& result = graph.types[node.result()];
  const Expr depth = depth_of(graph, node);
  Shape all = result.sizes;
  all.push_back(depth);
  const std::array<Shape, 2> sizes = factor_coordinates(all);
  const int64_t parts = count_parts(result, depth);
  // Each with its own side ahead of the depth.
  const auto factor = [&](int k) {
    const Value memory = node.operands[k];
    const int64_t own_side = estimate(result.sizes.end()[k - 2]);
    const int64_t other_side = estimate(result.sizes.end()[-1 - k]);
    const std::optional<Tensor> fused = other_side <= kMostUsesOfPrologue ? factors.prologue(memory) : std::nullopt;
    Tensor x = as_factor(fused ? *fused : factors.loaded(memory), costs);
    x = reindex(x, sizes.at(k), identity_index(sizes.at(k)));
    if (k == 1) x = transposed(x);
    if (parts > 1) x = in_parts(x, parts);
    // Packing would widen a quantised weight, which a few rows must stream from memory.
    const bool is_packed = factors.is_frozen(memory) && !factors.is_frozen(node.operands[1 - k]) && depth != 1 &&
                           own_side >= kFewestPackedColumns && (!fused || other_side > kFewestPackedColumns);
    return is_packed ? transposed(through_panels(transposed(x), costs)) : x;
  };
  const Tensor left = factor(0);
  const Tensor right = transposed(factor(1));
  Tensor sums = depth == 1 ? outer_product(left, right) : contract(left, right);
  if (parts > 1) sums = reshape(reduce(ScalarOp::add, sums, {0}), result.sizes);
  if (node.operands.size() > 2) sums = map(ScalarOp::add, {sums, cast(factors.loaded(node.operands[2]), DType::f32)});
  return materialize(cast(sums, result.dtype), result.memory_strides());
}

/// Sizes that a kernel could not tell apart in an offset would make it slow.
bool suits_contract(const Graph& graph, const Node& node) {
  const Shape& sizes = graph.types[node.result()].sizes;
  const Index at = identity_index(sizes);
  const Expr depth = depth_of(graph, node);
  return depth != 0 && unravel(dot(at, contiguous_strides(sizes)), sizes) == at;
}

bool is_candidate(const Graph& graph, const Node& node, const CostsByDevice& costs) {
  if (node.op != Op::matmul && !is_convolution(node)) return false;
  const Type& result = graph.types[node.result()];
  return generates(result, costs(result.device).products);
}

}  // namespace

bool has_products_to_generate(const Graph& graph, const CostsByDevice& costs) {
  return std::ranges::any_of(graph.nodes, [&](const Node& node) { return is_candidate(graph, node, costs); });
}

Graph generate_products(const Graph& graph, const CostsByDevice& costs, const std::vector<int>& frozen) {
  Rewriter rewriter(graph);
  const Factors factors(graph, rewriter, find_frozen(graph, frozen));
  return rewriter.run([&](const Node& node) {
    std::optional<Tensor> generated;
    if (is_candidate(graph, node, costs)) {
      const ProductCosts own = costs(graph.types[node.result()].device).products;
      if (node.op != Op::matmul) {
        generated = generate_convolution(graph, node, factors, own);
      } else if (suits_contract(graph, node)) {
        generated = multiply(graph, node, factors, own);
      }
    }
    if (generated) {
      rewriter.replace(node.result(), *generated);
    } else {
      rewriter.copy(node);
    }
  });
}

}  // namespace ferrite
