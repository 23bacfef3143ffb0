#include "cuda/online_sums.h"

#include <optional>

#include "support/ranges.h"

namespace ferrite::cuda {
namespace {

using Kind = Statement::Kind;

bool is_map(const Statement& statement, ScalarOp op) { return statement.kind == Kind::map && statement.op == op; }

bool is_sum(const Statement& statement) {
  return statement.kind == Kind::reduce && statement.op == ScalarOp::add && is_float(statement.dtype);
}

/// Around any other centre, an infinite element would give NaN where the plain sum is infinite.
bool is_mean_of(const Kernel& kernel, const Statement& centre, int x) {
  if (!is_map(centre, ScalarOp::div) && !is_map(centre, ScalarOp::mul)) return false;
  const Statement& total = kernel.body[centre.operands[0]];
  return is_sum(total) && total.operands[0] == x;
}

std::optional<OnlineSum> as_online_sum(const Kernel& kernel, int at) {
  using enum OnlineSum::Of;
  if (!is_sum(kernel.body[at])) return std::nullopt;
  const Statement& term = kernel.body[kernel.body[at].operands[0]];
  OnlineSum::Of of = deviations;
  if (is_map(term, ScalarOp::exp)) of = exponentials;
  if (is_map(term, ScalarOp::mul) && term.operands[0] == term.operands[1]) of = squares;
  const Statement& difference = of == deviations ? term : kernel.body[term.operands[0]];
  if (!is_map(difference, ScalarOp::sub)) return std::nullopt;
  const OnlineSum sum{.of = of, .reduction = at, .x = difference.operands[0], .centre = difference.operands[1]};
  return of == exponentials || is_mean_of(kernel, kernel.body[sum.centre], sum.x) ? std::optional(sum) : std::nullopt;
}

}  // namespace

std::vector<OnlineSum> find_online_sums(const Kernel& kernel, const std::vector<Dependence>& dependences,
                                        const std::vector<Sweep>& sweeps, int number) {
  if (number >= length(sweeps) || kernel.is_ordered()) return {};
  const std::vector<int>& earlier = sweeps[number - 1].each_element;
  std::vector<OnlineSum> sums;
  for (int at : sweeps[number].each_element) {
    const Kind kind = kernel.body[at].kind;
    if (kind == Kind::store || (kind == Kind::bind && !contains(earlier, at))) return {};
    if (kind != Kind::reduce) continue;
    const std::optional<OnlineSum> sum = as_online_sum(kernel, at);
    if (!sum || !contains(earlier, sum->x) || dependences[sum->centre].per_element) return {};
    sums.push_back(*sum);
  }
  return sums;
}

}  // namespace ferrite::cuda
