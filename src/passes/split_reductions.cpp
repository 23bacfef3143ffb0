#include "passes/split_reductions.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <ranges>

#include "graph/indexing.h"
#include "passes/memory_order.h"
#include "passes/reduced_rows.h"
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
/// With fewer rows to a part, the parts' totals are as much traffic as the second pass that they save.
constexpr int64_t kShortestFoldedPart = 8;

/// A reduction over dimension 1 of [kept outside, reduced, kept inside], which is how the elements lie in memory.
struct Reduction {
  ScalarOp function;
  Costs costs;
  /// The length of the rows along which another reduction takes the same data, or zero.
  int64_t shared_row = 0;

  [[nodiscard]] Tensor plain(const Tensor& x) const { return reduce(function, x, {1}); }
  [[nodiscard]] std::optional<Tensor> split(const Tensor& x) const;
  [[nodiscard]] std::optional<Tensor> split_scan(const Tensor& x) const;
  [[nodiscard]] Tensor folded(const Tensor& x) const;
  [[nodiscard]] Tensor widened(const Tensor& x) const;
  [[nodiscard]] Tensor padded(const Tensor& x, const Expr& first, const Expr& count) const;
  [[nodiscard]] Tensor best(const Tensor& x) const {
    const std::optional<Tensor> in_parts = x.size(1).is_constant() ? Reduction{function, costs}.split(x) : std::nullopt;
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

int64_t count_results(const Tensor& x) { return std::max<int64_t>(1, estimate(x.size(0) * x.size(2))); }

int64_t assumed_length(const Tensor& x) {
  const bool is_unknown = !x.size(1).is_constant() && (x.size(0) * x.size(2)).is_constant();
  return std::max(is_unknown ? kUnknownLength : 0, estimate(x.size(1)));
}

std::optional<Tensor> Reduction::split(const Tensor& x) const {
  const Expr outside = x.size(0);
  const Expr count = x.size(1);
  const Expr inside = x.size(2);
  if (costs.widened_columns > 0 && outside == 1 && !count.is_constant() && !inside.is_constant()) return widened(x);
  const int64_t results = count_results(x);
  const bool is_row = inside == 1;
  const int64_t length = assumed_length(x);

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
  if (outside == 1 && shared_row > 1 && inside == shared_row) return folded(x);

  const int64_t unit = is_row ? kRowPartAlignment : abreast;
  const int64_t parts = choose_parts(count / unit, wanted);
  const Expr covered = count / (parts * unit) * (parts * unit);
  const Tensor main =
      reshape(narrow(x, 1, 0, covered), {outside * parts, covered / (parts * abreast), inside * abreast});
  const Tensor total = best(reshape(plain(main), {outside, parts * abreast, inside}));
  if (covered == count) return total;
  return map(function, {total, best(narrow(x, 1, covered, count - covered))});
}

Tensor Reduction::folded(const Tensor& x) const {
  const int64_t parts = std::min(costs.most_fold_parts, assumed_length(x) / kShortestFoldedPart);
  return plain(reshape(fold(function, reshape(x, {x.size(1), x.size(2)}), parts), {1, parts, x.size(2)}));
}

/// How many rows lie side by side is worked out at run time. For short columns none do, and all rows are left over.
Tensor Reduction::widened(const Tensor& x) const {
  constexpr int64_t kWholeVectors = 8;
  constexpr int64_t kShortestColumn = 32;
  const Expr count = x.size(1);
  const Expr inside = x.size(2);
  const Expr abreast = kWholeVectors * min((costs.widened_columns / (kWholeVectors * inside)) + 1,
                                           count / (kWholeVectors * kShortestColumn));
  const Expr covered = count / abreast * abreast;
  const Tensor main = reshape(narrow(x, 1, 0, covered), {1, count / abreast, abreast * inside});
  const Expr rest = max(abreast, count - covered);
  return plain(map(function, {padded(reshape(plain(main), {1, abreast, inside}), 0, rest), padded(x, covered, rest)}));
}

/// The elements from `first` on along dimension 1, with the identity where there are none.
Tensor Reduction::padded(const Tensor& x, const Expr& first, const Expr& count) const {
  Shape sizes = x.sizes();
  sizes[1] = count;
  Index at = identity_index(sizes);
  at[1] = at[1] + first;
  return overlay(x, at, {at[1], x.size(1) - at[1] - 1}, broadcast(identity_like(function, x), sizes));
}

std::optional<Tensor> Reduction::split_scan(const Tensor& x) const {
  const bool is_row = x.size(2) == 1;
  const int64_t wanted = std::min((is_row ? costs.enough_rows : costs.enough_columns) / count_results(x),
                                  assumed_length(x) / (is_row ? costs.shortest_row_part : costs.shortest_column_part));
  if (wanted < costs.fewest_scan_parts) return std::nullopt;
  const int64_t unit = is_row ? kRowPartAlignment : 1;
  const int64_t parts = choose_parts(x.size(1) / unit, wanted);
  const Expr part = ceil_div(x.size(1), parts * unit) * unit;

  const Tensor pieces = reshape(padded(x, 0, parts * part), {x.size(0), parts, part, x.size(2)});
  const Tensor earlier = scan(function, padded(reduce(function, pieces, {2}), -1, parts), 1);
  const Index at = identity_index(pieces.sizes());
  const Tensor start =
      overlay(earlier, {at[0], at[1], 0, at[3]}, {-at[2]}, broadcast(identity_like(function, x), pieces.sizes()));
  const Tensor whole = scan(function, map(function, {start, pieces}), 2);
  return narrow(reshape(whole, {x.size(0), parts * part, x.size(2)}), 1, 0, x.size(1));
}

Order inverse(const Order& order) {
  Order back(order.size());
  for (int d = 0; d < length(order); ++d) back[order[d]] = d;
  return back;
}

std::optional<Tensor> split_in_memory_order(const Reduction& reduction, const Tensor& x, const Order& order,
                                            const std::vector<int>& reduced, bool scans) {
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
  const Tensor flattened = reshape(permute(x, arranged), flat);
  const std::optional<Tensor> total = scans ? reduction.split_scan(flattened) : reduction.split(flattened);
  if (!total) return std::nullopt;
  Shape kept = sizes;
  for (int d : reduced) kept[d] = scans ? sizes[d] : 1;
  return permute(reshape(*total, permuted(kept, arranged)), inverse(arranged));
}

/// Where kept dimensions part the reduced ones in memory, and the innermost of these are few, the outer ones go first,
/// as columns. So it is with a group norm in channels-last order.
std::optional<Tensor> split_interleaved(const Reduction& reduction, const Tensor& x, const Order& order,
                                        const std::vector<int>& reduced) {
  const Shape sizes = x.sizes();
  const auto is_kept = [&](int d) { return !contains(reduced, d) && sizes[d] != 1; };
  auto innermost = order | std::views::reverse | std::views::take_while(std::not_fn(is_kept));
  std::vector<int> outer;
  std::vector<int> inner;
  for (int d : reduced) (std::ranges::count(innermost, d) == 0 ? outer : inner).push_back(d);
  const Expr row = product(permuted(sizes, inner));
  if (!row.is_constant() || row == 1 || row.constant() >= reduction.costs.shortest_parted_row ||
      estimate(product(permuted(sizes, outer))) < 4 * row.constant()) {
    return std::nullopt;
  }
  const std::optional<Tensor> in_parts = split_in_memory_order(reduction, x, order, outer, false);
  return reduce(reduction.function, in_parts ? *in_parts : reduce(reduction.function, x, outer), inner);
}

}  // namespace

Graph split_reductions(const Graph& graph, const CostsByDevice& costs) {
  const std::vector<Order> orders = find_memory_orders(graph);
  const std::vector<int64_t> row_lengths = find_reduced_rows(graph, orders);
  Rewriter rewriter(graph);
  return rewriter.run([&](const Node& node) {
    std::optional<Tensor> split;
    if (node.combines() && node.op != Op::contract) {
      const Tensor x = rewriter[node.operands[0]];
      Reduction reduction{node.function, costs(x.device())};
      const int64_t row = row_lengths[node.operands[0]];
      if (row <= reduction.costs.longest_folded_row) reduction.shared_row = row;
      const Order& order = orders[node.operands[0]];
      const std::vector<int> reduced = reduced_dimensions(node);
      if (node.op == Op::reduce) split = split_interleaved(reduction, x, order, reduced);
      if (!split) split = split_in_memory_order(reduction, x, order, reduced, node.op == Op::scan);
    }
    if (split) {
      rewriter.replace(node.result(), *split);
    } else {
      rewriter.copy(node);
    }
  });
}

}  // namespace ferrite
