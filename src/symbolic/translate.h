#pragma once
#include <cstdint>
#include <functional>
#include <optional>

#include "symbolic/expr.h"

namespace ferrite {

/// Rebuilds `expr` from the operations of `to`, which has `constant(int64_t)`, `symbol(Atom)`, `add(a, b)`, `mul(a, b)`
/// and `apply(Atom, a, b)` for floor division, min and max. This is how expressions become numbers, code or registers.
template <class Algebra>
auto translate(const Expr& expr, Algebra& to) -> decltype(to.constant(0)) {
  using Result = decltype(to.constant(0));
  const auto factor = [&](const Atom& atom) -> Result {
    if (atom.is_symbol()) return to.symbol(atom);
    const Result left = translate(atom.left, to);
    return to.apply(atom, left, translate(atom.right, to));
  };
  std::optional<Result> sum;
  for (const Term& term : expr.terms()) {
    Result product = factor(*term.factors.front());
    for (size_t i = 1; i < term.factors.size(); ++i) product = to.mul(product, factor(*term.factors[i]));
    if (term.coefficient != 1) product = to.mul(product, to.constant(term.coefficient));
    sum = sum ? to.add(*sum, product) : product;
  }
  if (!sum) return to.constant(expr.constant());
  return expr.constant() == 0 ? *sum : to.add(*sum, to.constant(expr.constant()));
}

/// Whether a floor division may be done by the machine's division, which rounds toward zero.
bool has_nonnegative_operands(const Atom& division);

int64_t evaluate(const Expr& expr, const std::function<int64_t(const Atom&)>& value_of);

/// The value with every index at zero and every size at one typical value. Cost models use this rather than the example
/// inputs, so that a result never depends on which sizes came first.
int64_t estimate(const Expr& expr);

}  // namespace ferrite
