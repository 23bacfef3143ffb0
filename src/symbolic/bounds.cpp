#include "symbolic/bounds.h"

#include <algorithm>

#include "symbolic/division.h"

namespace ferrite {
namespace {

enum class Side : uint8_t { lower, upper };

Side opposite(Side side) { return side == Side::lower ? Side::upper : Side::lower; }

bool is_nonnegative(const AtomPtr& atom) {
  switch (atom->kind) {
    case Atom::Kind::size:
    case Atom::Kind::index:
      return true;
    case Atom::Kind::integer:
      return false;
    case Atom::Kind::max:
      return provably_nonnegative(atom->left) || provably_nonnegative(atom->right);
    case Atom::Kind::min:
    case Atom::Kind::floor_div:
      break;
  }
  return provably_nonnegative(atom->left) && provably_nonnegative(atom->right);
}

std::optional<Expr> bound(const Expr& expr, Side side);

std::optional<Expr> bound(const AtomPtr& atom, Side side) {
  if (atom->is_index()) return side == Side::lower ? 0 : atom->left - 1;
  if (!has_index(atom->left) && !has_index(atom->right)) return Expr(atom);
  const std::optional<Expr> left = bound(atom->left, side);
  if (!left) return std::nullopt;
  if (atom->kind == Atom::Kind::floor_div) {
    if (has_index(atom->right) || !provably_nonnegative(atom->right)) return std::nullopt;
    return *left / atom->right;
  }
  const std::optional<Expr> right = bound(atom->right, side);
  if (!right) return std::nullopt;
  return atom->kind == Atom::Kind::min ? min(*left, *right) : max(*left, *right);
}

/// A bound that holds no index, only sizes.
std::optional<Expr> bound(const Expr& expr, Side side) {
  if (!has_index(expr)) return expr;
  Expr sum = expr.constant();
  for (const Term& term : expr.terms()) {
    // A product grows with each factor only where none is negative.
    const bool monotonic = term.factors.size() == 1 || std::ranges::all_of(term.factors, is_nonnegative);
    if (!monotonic && has_index(Expr(0, {term}))) return std::nullopt;
    Expr product = term.coefficient;
    const Side factor_side = term.coefficient > 0 ? side : opposite(side);
    for (const AtomPtr& atom : term.factors) {
      const std::optional<Expr> factor = bound(atom, factor_side);
      if (!factor) return std::nullopt;
      product = product * *factor;
    }
    sum = sum + product;
  }
  return sum;
}

}  // namespace

bool provably_nonnegative(const Expr& expr) {
  const std::optional<Expr> lowest = bound(expr, Side::lower);
  return lowest && lowest->constant() >= 0 && std::ranges::all_of(lowest->terms(), [](const Term& term) {
           return term.coefficient > 0 && std::ranges::all_of(term.factors, is_nonnegative);
         });
}

}  // namespace ferrite
