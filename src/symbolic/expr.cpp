#include "symbolic/expr.h"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <utility>

#include "support/error.h"
#include "symbolic/bounds.h"
#include "symbolic/division.h"

namespace ferrite {
namespace {

// Wrapping, like the generated code: PyTorch writes "no end" as the greatest int64.
int64_t wrapping_add(int64_t a, int64_t b) { return static_cast<int64_t>(static_cast<uint64_t>(a) + b); }
int64_t wrapping_mul(int64_t a, int64_t b) { return static_cast<int64_t>(static_cast<uint64_t>(a) * b); }

std::strong_ordering compare_atoms(const AtomPtr& a, const AtomPtr& b) {
  return a == b ? std::strong_ordering::equal : *a <=> *b;
}

std::strong_ordering compare_factors(const Term& a, const Term& b) {
  return std::lexicographical_compare_three_way(a.factors.begin(), a.factors.end(), b.factors.begin(), b.factors.end(),
                                                compare_atoms);
}

Expr rebuild(const Atom& atom, const Expr& left, const Expr& right) {
  if (atom.kind == Atom::Kind::floor_div) return left / right;
  return atom.kind == Atom::Kind::min ? min(left, right) : max(left, right);
}

}  // namespace

Expr::Expr(int64_t constant, std::vector<Term> terms) : constant_(constant) {
  std::ranges::sort(terms, [](const Term& a, const Term& b) { return std::is_lt(compare_factors(a, b)); });
  std::vector<Term> merged;
  merged.reserve(terms.size());
  for (Term& term : terms) {
    if (term.factors.empty()) {
      constant_ = wrapping_add(constant_, term.coefficient);
    } else if (!merged.empty() && std::is_eq(compare_factors(merged.back(), term))) {
      merged.back().coefficient = wrapping_add(merged.back().coefficient, term.coefficient);
    } else {
      merged.push_back(std::move(term));
    }
  }
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
  if (!merged.empty()) terms_ = std::make_shared<const std::vector<Term>>(std::move(merged));
}

Expr::Expr(Atom atom) : Expr(std::make_shared<const Atom>(std::move(atom))) {}

Expr::Expr(AtomPtr atom) : terms_(std::make_shared<const std::vector<Term>>(1, Term{1, {std::move(atom)}})) {}

Expr Expr::size(int id) { return Expr(Atom{Atom::Kind::size, id}); }

Expr Expr::integer(int id) { return Expr(Atom{Atom::Kind::integer, id}); }

Expr Expr::index(int id, const Expr& extent) {
  return extent == 1 ? Expr(0) : Expr(Atom{Atom::Kind::index, id, extent});
}

const Atom* Expr::as_atom() const {
  if (constant_ != 0 || terms().size() != 1) return nullptr;
  const Term& term = terms().front();
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors.front().get() : nullptr;
}

std::strong_ordering operator<=>(const Expr& a, const Expr& b) {
  if (a.constant_ != b.constant_ || a.terms_ == b.terms_) return a.constant_ <=> b.constant_;
  return std::lexicographical_compare_three_way(
      a.terms().begin(), a.terms().end(), b.terms().begin(), b.terms().end(), [](const Term& x, const Term& y) {
        return x.coefficient != y.coefficient ? x.coefficient <=> y.coefficient : compare_factors(x, y);
      });
}

Expr operator+(const Expr& a, const Expr& b) {
  if (a == 0) return b;
  if (b == 0) return a;
  std::vector<Term> terms(a.terms().begin(), a.terms().end());
  terms.insert(terms.end(), b.terms().begin(), b.terms().end());
  return {wrapping_add(a.constant(), b.constant()), std::move(terms)};
}

Expr operator*(const Expr& a, const Expr& b) {
  if (a == 1 || b == 0) return b;
  if (b == 1 || a == 0) return a;
  std::vector<Term> terms;
  for (const Term& x : a.terms()) terms.push_back({wrapping_mul(x.coefficient, b.constant()), x.factors});
  for (const Term& y : b.terms()) {
    terms.push_back({wrapping_mul(y.coefficient, a.constant()), y.factors});
    for (const Term& x : a.terms()) {
      Term& product = terms.emplace_back(Term{wrapping_mul(x.coefficient, y.coefficient), {}});
      std::ranges::merge(x.factors, y.factors, std::back_inserter(product.factors),
                         [](const AtomPtr& p, const AtomPtr& q) { return std::is_lt(compare_atoms(p, q)); });
    }
  }
  return {wrapping_mul(a.constant(), b.constant()), std::move(terms)};
}

Expr min(const Expr& a, const Expr& b) {
  if (provably_le(a, b)) return a;
  if (provably_le(b, a)) return b;
  return Expr(Atom{Atom::Kind::min, 0, std::min(a, b), std::max(a, b)});
}

Expr max(const Expr& a, const Expr& b) {
  if (provably_le(a, b)) return b;
  if (provably_le(b, a)) return a;
  return Expr(Atom{Atom::Kind::max, 0, std::min(a, b), std::max(a, b)});
}

void for_each_atom(const Expr& expr, const std::function<void(const Atom&)>& visit) {
  for (const Term& term : expr.terms()) {
    for (const AtomPtr& atom : term.factors) {
      visit(*atom);
      if (atom->is_symbol()) continue;
      for_each_atom(atom->left, visit);
      for_each_atom(atom->right, visit);
    }
  }
}

bool has_index(const Expr& expr) {
  bool found = false;
  for_each_atom(expr, [&](const Atom& atom) { found |= atom.is_index(); });
  return found;
}

bool has_index(const Expr& expr, int id) {
  bool found = false;
  for_each_atom(expr, [&](const Atom& atom) { found |= atom.is_index() && atom.id == id; });
  return found;
}

Expr substitute(const Expr& expr, const std::function<Expr(const Atom&)>& replacement) {
  Expr sum = expr.constant();
  for (const Term& term : expr.terms()) {
    Expr product = term.coefficient;
    for (const AtomPtr& atom : term.factors) {
      if (atom->is_symbol()) {
        product = product * replacement(*atom);
      } else {
        const Expr left = substitute(atom->left, replacement);
        product = product * rebuild(*atom, left, substitute(atom->right, replacement));
      }
    }
    sum = sum + product;
  }
  return sum;
}

Expr substitute(const Expr& expr, std::span<const Expr> indices) {
  return substitute(expr, [&](const Atom& symbol) {
    if (!symbol.is_index()) return Expr(symbol);
    check(std::cmp_less(symbol.id, indices.size()), "i{} is used where there are {} indices", symbol.id,
          indices.size());
    return indices[symbol.id];
  });
}

std::optional<Expr> stride_along(const Expr& expr, int id) {
  Expr stride;
  for (const Term& term : expr.terms()) {
    if (!has_index(Expr(0, {term}), id)) continue;
    Term rest = term;
    const auto removed = std::erase_if(rest.factors, [&](const AtomPtr& a) { return a->is_index() && a->id == id; });
    const Expr step(0, {rest});
    if (removed != 1 || has_index(step)) return std::nullopt;
    stride = stride + step;
  }
  return stride;
}

int64_t known_factor(const Expr& expr) {
  int64_t factor = std::gcd(expr.constant(), 0);
  for (const Term& term : expr.terms()) factor = std::gcd(factor, term.coefficient);
  return factor;
}

}  // namespace ferrite
