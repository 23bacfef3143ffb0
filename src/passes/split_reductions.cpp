#include "passes/split_reductions.h"

#include <algorithm>
#include <bit>

#include "graph/indexing.h"
#include "passes/memory_order.h"
#include "passes/rewrite.h"
#include "support/ranges.h"
#include "symbolic/division.h"
#include "symbolic/translate.h"

namespace ferrite {
namespace {

/// An unknown length may be huge, and too few threads on it cost more than a needless second kernel.
constexpr int64_t kUnknownLength = int64_t{1} << 20;
/// Parts of a row begin at multiples of this, which keeps wide accesses aligned.
constexpr int64_t kRowPartAlignment = 64;

/// A reduction over dimension 1 of [kept outside, reduced, kept inside], which is how the elements lie in memory.
struct Reduction {
  ScalarOp function;
  Costs costs;

  [[nodiscard]] Tensor plain(const Tensor& x) const { return reduce(function, x, {1}); }
  [[nodiscard]] std::optional<Tensor> split(const Tensor& x) const;
  [[nodiscard]] Tensor best(const Tensor& x) const {
    const std::optional<Tensor> in_parts = x.size(1).is_constant() ? split(x) : std::nullopt;
    return in_parts ? *in_parts : plain(x);
  }
};

/// A number of parts near `wanted`, preferably one that divides `units`.
int64_t choose_parts(const Expr& units, int64_t wanted) {
  for (int64_t parts = wanted; 2 * parts > wanted && parts > 1; --parts) {
    if (units.is_constant() && units.constant() % parts == 0) return parts;
  }
  return wanted;
}

std::optional<Tensor> Reduction::split(const Tensor& x) const {
  const Expr outside = x.size(0);
  const Expr count = x.size(1);
  const Expr inside = x.size(2);
  const int64_t results = std::max<int64_t>(1, estimate(outside * inside));
  const bool is_row = inside == 1;
  const bool is_unknown = !count.is_constant() && (outside * inside).is_constant();
  const int64_t length = is_unknown ? std::max(kUnknownLength, estimate(count)) : estimate(count);

  const int64_t shortest = is_row ? costs.shortest_row_part : costs.shortest_column_part;
  int64_t abreast = 1;
  if (!is_row && inside.is_constant() && inside.constant() * 4 <= costs.narrowest_columns) {
    const auto rows = static_cast<int64_t>(
        std::bit_floor<uint64_t>(costs.narrowest_columns / std::max<int64_t>(1, inside.constant())));
    if (length >= rows * shortest) abreast = rows;
  }
  const int64_t enough = is_row ? costs.enough_rows : costs.enough_columns;
  const int64_t wanted = std::max<int64_t>(1, std::min(enough / (results * abreast), length / (abreast * shortest)));
  if (wanted * abreast < 4) return std::nullopt;

  const int64_t unit = is_row ? kRowPartAlignment : abreast;
  const int64_t parts = choose_parts(count / unit, wanted);
  const Expr covered = count / (parts * unit) * (parts * unit);
  const Tensor main =
      reshape(narrow(x, 1, 0, covered), {outside * parts, covered / (parts * abreast), inside * abreast});
  const Tensor total = best(reshape(plain(main), {outside, parts * abreast, inside}));
  if (covered == count) return total;
  return map(function, {total, best(narrow(x, 1, covered, count - covered))});
}

Order inverse(const Order& order) {
  Order back(order.size());
  for (int d = 0; d < length(order); ++d) back[order[d]] = d;
  return back;
}

std::optional<Tensor> split_in_memory_order(const Reduction& reduction, const Tensor& x, const Order& order,
                                            const std::vector<int>& reduced) {
  Order outside;
  Order along;
  Order inside;
  for (int d : order) {
    if (contains(reduced, d)) {
      along.push_back(d);
      outside.insert(outside.end(), inside.begin(), inside.end());
      inside.clear();
    } else {
      inside.push_back(d);
    }
  }
  const Shape sizes = x.sizes();
  Order arranged;
  Shape flat;
  for (const Order* part : {&outside, &along, &inside}) {
    arranged.insert(arranged.end(), part->begin(), part->end());
    flat.push_back(product(permuted(sizes, *part)));
  }
  const std::optional<Tensor> total = reduction.split(reshape(permute(x, arranged), flat));
  if (!total) return std::nullopt;
  Shape kept = sizes;
  for (int d : reduced) kept[d] = 1;
  return permute(reshape(*total, permuted(kept, arranged)), inverse(arranged));
}

}  // namespace

Graph split_reductions(const Graph& graph, const CostsByDevice& costs) {
  const std::vector<Order> orders = find_memory_orders(graph);
  Rewriter rewriter(graph);
  return rewriter.run([&](const Node& node) {
    std::optional<Tensor> split;
    if (node.op == Op::reduce) {
      const Tensor x = rewriter[node.operands[0]];
      split = split_in_memory_order({node.function, costs(x.device())}, x, orders[node.operands[0]],
                                    reduced_dimensions(node));
    }
    if (split) {
      rewriter.replace(node.result(), *split);
    } else {
      rewriter.copy(node);
    }
  });
}

}  // namespace ferrite
