#include "cuda/size_assumptions.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "support/ranges.h"
#include "symbolic/bounds.h"
#include "symbolic/division.h"
#include "symbolic/translate.h"

namespace ferrite::cuda {
namespace {

/// The margin is for the positions of idle threads, which lie up to one block past the end.
constexpr int64_t kShortIndexLimit = (1U << 31U) - (1U << 20U);

void for_each_expr(const Kernel& kernel, const std::function<void(const Expr&)>& visit) {
  for (const Expr& extent : kernel.axes()) visit(extent);
  for (const Statement& statement : kernel.body) std::ranges::for_each(statement.exprs, visit);
}

/// Asks for a factor only where one size alone can supply it: of a product, either might be the even one.
void make_divisible(const Expr& expr, int width, std::vector<int>& factors) {
  if (expr.constant() % width != 0) return;
  for (const Term& term : expr.terms()) {
    std::vector<AtomPtr> sizes = term.factors;
    std::erase_if(sizes, [](const AtomPtr& atom) { return has_index(Expr(atom)); });
    if (sizes.size() != 1 || !sizes[0]->is_symbol()) continue;
    int& factor = factors[sizes[0]->id];
    factor = std::max(factor, width / static_cast<int>(std::gcd(term.coefficient, width)));
  }
}

Expr scaled(const Expr& expr, std::span<const int> factors) {
  return substitute(expr, [&](const Atom& symbol) {
    return symbol.is_index() ? Expr::index(symbol.id, scaled(symbol.left, factors)) : Expr(symbol) * factors[symbol.id];
  });
}

/// Bounds the absolute values of expressions and of the operands inside them.
class Magnitudes {
 public:
  Expr add(const Expr& expr) {
    Expr sum = absolute(expr.constant());
    for (const Term& term : expr.terms()) {
      Expr product = absolute(term.coefficient);
      for (const AtomPtr& atom : term.factors) product = product * of(*atom);
      sum = sum + product;
    }
    found_.insert(sum);
    return sum;
  }

  /// Those that no other implies.
  [[nodiscard]] std::vector<Expr> greatest() const {
    std::vector<Expr> kept;
    for (const Expr& each : found_) {
      if (std::ranges::any_of(kept, [&](const Expr& other) { return provably_le(each, other); })) continue;
      std::erase_if(kept, [&](const Expr& other) { return provably_le(other, each); });
      kept.push_back(each);
    }
    return kept;
  }

 private:
  // Capped, so that sums of them cannot wrap around.
  static int64_t absolute(int64_t number) {
    return std::abs(std::clamp(number, -kShortIndexLimit - 1, kShortIndexLimit + 1));
  }

  Expr of(const Atom& atom) {
    switch (atom.kind) {
      case Atom::Kind::size:
        return Expr(atom);
      case Atom::Kind::integer:
        return *found_.insert(max(Expr(atom), -Expr(atom))).first;
      case Atom::Kind::index:
        return add(atom.left);
      case Atom::Kind::floor_div: {
        const Expr left = add(atom.left);
        add(atom.right);
        return has_index(atom.right) || !provably_nonnegative(atom.right) ? left : (left / atom.right) + 1;
      }
      case Atom::Kind::min:
        if (has_nonnegative_operands(atom)) return min(add(atom.left), add(atom.right));
        break;
      case Atom::Kind::max:
        break;
    }
    return max(add(atom.left), add(atom.right));
  }

  std::set<Expr> found_;
};

}  // namespace

std::vector<int> helpful_factors(const Kernel& kernel, std::span<const int> axes, int width) {
  std::vector<int> factors(kernel.size_count, 1);
  const Shape extents = kernel.axes();
  for (int axis : axes) {
    // A lone line of points is wide at any length, since it has only one tail.
    if (length(extents) > 1 || !kernel.inner.empty()) make_divisible(extents[axis], width, factors);
    for (const Statement& statement : kernel.body) {
      const bool is_access = statement.kind == Statement::Kind::load || statement.kind == Statement::Kind::store;
      if (is_access && stride_along(statement.exprs[0], axis) == 1) make_divisible(statement.exprs[0], width, factors);
    }
  }
  return factors;
}

Kernel with_scaled_sizes(Kernel kernel, std::span<const int> factors) {
  if (std::ranges::all_of(factors, [](int factor) { return factor == 1; })) return kernel;
  const auto scale = [&](std::vector<Expr>& exprs) {
    for (Expr& expr : exprs) expr = scaled(expr, factors);
  };
  scale(kernel.outer);
  scale(kernel.inner);
  for (Statement& statement : kernel.body) scale(statement.exprs);
  return kernel;
}

Expr over_original_sizes(const Expr& expr, std::span<const int> factors) {
  return substitute(expr, [&](const Atom& size) { return Expr(size) / factors[size.id]; });
}

std::vector<Expr> divisibility_conditions(const Kernel& kernel, std::span<const int> factors) {
  std::set<Expr> conditions;
  for_each_expr(kernel, [&](const Expr& expr) {
    for_each_atom(expr, [&](const Atom& atom) {
      if (atom.is_symbol() && !atom.is_index() && factors[atom.id] > 1)
        conditions.insert(-(Expr(atom) % factors[atom.id]));
    });
  });
  return {conditions.begin(), conditions.end()};
}

std::vector<Expr> short_index_conditions(const Kernel& kernel) {
  Magnitudes magnitudes;
  std::set<Expr> exprs{product(kernel.outer), product(kernel.inner)};
  for_each_expr(kernel, [&](const Expr& expr) { exprs.insert(expr); });
  for (const Expr& expr : exprs) magnitudes.add(expr);
  std::vector<Expr> conditions =
      mapped(magnitudes.greatest(), [](const Expr& most) { return kShortIndexLimit - most; });
  std::erase_if(conditions, provably_nonnegative);
  return conditions;
}

}  // namespace ferrite::cuda
