#include "symbolic/translate.h"

#include <algorithm>

#include "symbolic/bounds.h"
#include "symbolic/division.h"

namespace ferrite {
namespace {

struct Evaluator {
  const std::function<int64_t(const Atom&)>* value_of;

  static int64_t constant(int64_t value) { return value; }
  [[nodiscard]] int64_t symbol(const Atom& atom) const { return (*value_of)(atom); }
  static int64_t add(int64_t a, int64_t b) { return static_cast<int64_t>(static_cast<uint64_t>(a) + b); }
  static int64_t mul(int64_t a, int64_t b) { return static_cast<int64_t>(static_cast<uint64_t>(a) * b); }
  static int64_t apply(const Atom& atom, int64_t a, int64_t b) {
    if (atom.kind == Atom::Kind::floor_div) return floor_div(a, b);
    return atom.kind == Atom::Kind::min ? std::min(a, b) : std::max(a, b);
  }
};

}  // namespace

bool has_nonnegative_operands(const Atom& division) {
  return provably_nonnegative(division.left) && provably_nonnegative(division.right);
}

int64_t evaluate(const Expr& expr, const std::function<int64_t(const Atom&)>& value_of) {
  Evaluator evaluator{&value_of};
  return translate(expr, evaluator);
}

int64_t estimate(const Expr& expr) {
  constexpr int64_t kTypicalSize = 256;
  return evaluate(expr, [](const Atom& symbol) { return symbol.is_index() ? 0 : kTypicalSize; });
}

}  // namespace ferrite
