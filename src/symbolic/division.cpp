#include "symbolic/division.h"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <utility>

#include "symbolic/bounds.h"

namespace ferrite {
namespace {

bool precedes(const AtomPtr& a, const AtomPtr& b) { return *a < *b; }

Term leading_term(const Expr& expr) {
  if (expr.is_constant()) return {expr.constant(), {}};
  return *std::ranges::max_element(expr.terms(), {}, [](const Term& term) { return term.factors.size(); });
}

bool is_monomial(const Expr& expr) { return expr.is_constant() || (expr.constant() == 0 && expr.terms().size() == 1); }

struct Division {
  Expr quotient;
  Expr remainder;
};

/// Writes `a` as `quotient * b + remainder`, moving into the quotient each term that b's leading term divides.
Division divide_terms(const Expr& a, const Expr& b) {
  const Term lead = leading_term(b);
  std::vector<Term> terms;
  for (const Term& term : a.terms()) {
    if (floor_div(term.coefficient, lead.coefficient) * lead.coefficient != term.coefficient) continue;
    if (!std::ranges::includes(term.factors, lead.factors, precedes)) continue;
    Term& divided = terms.emplace_back(Term{floor_div(term.coefficient, lead.coefficient), {}});
    std::ranges::set_difference(term.factors, lead.factors, std::back_inserter(divided.factors), precedes);
  }
  const Expr quotient(b.is_constant() ? floor_div(a.constant(), b.constant()) : 0, std::move(terms));
  const Expr remainder = a - quotient * b;
  if (remainder.terms().size() > a.terms().size()) return {0, a};
  return {quotient, remainder};
}

Expr common_factor(const Term& a, const Term& b) {
  Term common{std::gcd(a.coefficient, b.coefficient), {}};
  std::ranges::set_intersection(a.factors, b.factors, std::back_inserter(common.factors), precedes);
  return {0, {common}};
}

/// (g u + v) / (g k) = (u + v / g) / k for positive g and k. Used where v / g is constant, or cancels against u.
std::optional<Expr> cancel_common_factor(const Expr& a, const Expr& b) {
  if (!is_monomial(b)) return std::nullopt;
  for (const Term& term : a.terms()) {
    const Expr g = common_factor(term, leading_term(b));
    if (g == 1 || g == b || !provably_nonnegative(g)) continue;
    const auto [u, v] = divide_terms(a, g);
    const Expr carry = v / g;
    const Expr numerator = u + carry;
    if (carry.is_constant() || numerator.terms().size() < u.terms().size()) {
      return numerator / divide_terms(b, g).quotient;
    }
  }
  return std::nullopt;
}

Expr divide_by_positive(const Expr& a, const Expr& b) {
  if (a == -1) return -1;
  if (provably_nonnegative(a) && provably_le(a + 1, b)) return 0;
  if (const std::optional<Expr> smaller = cancel_common_factor(a, b)) return *smaller;
  // (x / d + c) / b = (x + c d) / (d b)
  const Expr variable_part = a - a.constant();
  const Atom* inner = variable_part.as_atom();
  if (inner != nullptr && inner->kind == Atom::Kind::floor_div && provably_nonnegative(inner->right)) {
    return (inner->left + inner->right * a.constant()) / (inner->right * b);
  }
  return Expr(Atom{Atom::Kind::floor_div, 0, a, b});
}

}  // namespace

Expr operator/(const Expr& a, const Expr& b) {
  if (b == 1) return a;
  if (b == 0) return 0;
  if (a.is_constant() && b.is_constant()) return floor_div(a.constant(), b.constant());
  const auto [quotient, remainder] = divide_terms(a, b);
  if (remainder == 0) return quotient;
  if (quotient != 0 && !is_monomial(b)) return quotient + remainder / b;
  if (provably_nonnegative(b)) return quotient + divide_by_positive(remainder, b);
  // A divisor such as `s0 - 1` has no known sign, but an index that is below it proves it positive.
  if (provably_nonnegative(remainder) && provably_le(remainder + 1, b)) return quotient;
  return quotient + Expr(Atom{Atom::Kind::floor_div, 0, remainder, b});
}

std::optional<Expr> exact_quotient(const Expr& a, const Expr& b) {
  if (b == 0) return std::nullopt;
  // Long division takes a step for each power of the divisor, as in the area of a square.
  constexpr int kMostSteps = 4;
  Division total{0, a};
  for (int step = 0; step < (is_monomial(b) ? 1 : kMostSteps) && total.remainder != 0; ++step) {
    const auto [quotient, remainder] = divide_terms(total.remainder, b);
    total = {total.quotient + quotient, remainder};
  }
  return total.remainder == 0 ? std::optional(total.quotient) : std::nullopt;
}

}  // namespace ferrite
