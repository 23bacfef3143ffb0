#include "lowering/table.h"
#include "support/format.h"
#include "support/ranges.h"
#include "symbolic/bounds.h"

namespace ferrite {
namespace {

struct Margins {
  int dimension;
  Expr before;
  Expr after;
};

/// PyTorch lists them from the last dimension on. A negative one crops.
std::vector<Margins> margins(const Call& call, int k) {
  const std::vector<Expr> amounts = call.exprs(k);
  return mapped(sequence(0, length(amounts) / 2), [&](int pair) {
    const int first = 2 * pair;
    return Margins{call.result().rank() - 1 - pair, amounts[first], amounts[first + 1]};
  });
}

/// `x` with `size` elements along `dimension`, which are those at `position(i)` where that lies in [first, last].
template <class Position>
Tensor window(const Tensor& x, int dimension, const Expr& size, Position position, const Expr& first,
              const Expr& last) {
  Shape sizes = x.sizes();
  sizes[dimension] = size;
  Index at = identity_index(sizes);
  at[dimension] = position(at[dimension]);
  const std::vector<Expr> guards{at[dimension] - first, last - at[dimension]};
  return overlay(x, at, guards, broadcast(scalar_like(x, {Expr(0)}), sizes));
}

Tensor pad_with_constant(const Call& call) {
  const Tensor x = call.tensor(0);
  Index at = identity_index(call.result().sizes);
  std::vector<Expr> guards;
  for (const auto& [d, before, after] : margins(call, 1)) {
    at.at(d) = at[d] - before;
    guards.insert(guards.end(), {at[d], x.size(d) - at[d] - 1});
  }
  return overlay(x, std::move(at), guards, broadcast(call.filler(2), call.result().sizes));
}

Tensor pad_from_edges(const Call& call, bool reflects) {
  const Tensor x = call.tensor(0);
  const Index own = identity_index(call.result().sizes);
  Index at = own;
  std::optional<Margins> contiguous;
  for (const Margins& each : margins(call, 1)) {
    const int d = each.dimension;
    const Expr last = x.size(d) - 1;
    const Expr inside = own.at(d) - each.before;
    at[d] = reflects ? min(max(inside, -inside), last * 2 - inside) : min(max(inside, 0), last);
    if (call.type(0).memory_strides()[d] == 1) contiguous = each;
  }
  if (!contiguous || !call.is_on_cpu()) return reindex(x, call.result().sizes, std::move(at));
  // Along the vectors, three plain pieces are faster than a gather.
  const int d = contiguous->dimension;
  const Expr last = x.size(d) - 1;
  const Expr inside = own[d] - contiguous->before;
  const auto piece = [&](const Expr& position, const std::vector<Expr>& guards, const Tensor& elsewhere) {
    at[d] = position;
    return overlay(x, at, guards, elsewhere);
  };
  const Tensor before = piece(reflects ? -inside : 0, {-inside - 1}, call.zeros());
  const Tensor after = piece(reflects ? last * 2 - inside : last, {inside - last - 1}, before);
  return piece(inside, {inside, last - inside}, after);
}

Tensor pad_from_edges_backward(const Call& call, bool reflects) {
  Tensor gradient = call.floating(0);
  for (const Margins& each : margins(call, 2)) {
    const int d = each.dimension;
    const Expr& first = each.before;
    only_if(provably_nonnegative(first) && provably_nonnegative(each.after));
    const Expr& size = call.result().sizes[d];
    const Expr last = first + size - 1;
    Tensor total = narrow(gradient, d, first, size);
    if (reflects) {
      total = total + window(gradient, d, size, [&](const Expr& i) { return first - i; }, 0, first - 1);
      total =
          total +
          window(gradient, d, size, [&](const Expr& i) { return last + size - 1 - i; }, last + 1, last + each.after);
    } else {
      const auto add_margin = [&](const Expr& start, const Expr& count, const Expr& edge) {
        if (count == 0) return;
        const Tensor margin = sum(narrow(gradient, d, start, count), {d});
        total = total + window(margin, d, size, [&](const Expr& i) { return i - edge; }, 0, 0);
      };
      add_margin(0, first, 0);
      add_margin(last + 1, each.after, size - 1);
    }
    gradient = total;
  }
  return gradient;
}

}  // namespace

void add_padding(Table& table) {
  table.formula("constant_pad_nd", pad_with_constant);
  for (const bool reflects : {true, false}) {
    for (const int rank : {1, 2, 3}) {
      const std::string name = format("{}_pad{}d", reflects ? "reflection" : "replication", rank);
      table.formula(name, [=](const Call& call) { return pad_from_edges(call, reflects); });
      table.formula(name + "_backward", [=](const Call& call) { return pad_from_edges_backward(call, reflects); });
    }
  }
}

}  // namespace ferrite
