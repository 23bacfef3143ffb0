#pragma once
#include <compare>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace ferrite {

struct Atom;
using AtomPtr = std::shared_ptr<const Atom>;

/// A coefficient times a product of atoms, which are sorted.
struct Term {
  int64_t coefficient;
  std::vector<AtomPtr> factors;
};

/// An integer expression over sizes and loop indices, held as a polynomial in normal form: what the simplifier can
/// prove equal compares equal. Immutable and cheap to copy; a constant allocates nothing.
///
/// There is no remainder atom. `a % b` is `a - b * (a / b)`, so the digits of a reshape recombine by plain
/// cancellation.
class Expr {
 public:
  Expr(int64_t constant = 0) : constant_(constant) {}  // NOLINT(google-explicit-constructor): a static size is an Expr
  Expr(int64_t constant, std::vector<Term> terms);
  explicit Expr(Atom atom);
  explicit Expr(AtomPtr atom);

  /// `s<id>`: known at run time, never negative.
  static Expr size(int id);
  /// `n<id>`: any integer known at run time. Shares its numbering with sizes.
  static Expr integer(int id);
  /// `i<id>`: in [0, extent). It carries its range, so that simplification needs no context.
  static Expr index(int id, const Expr& extent);

  [[nodiscard]] bool is_constant() const { return terms_ == nullptr; }
  /// The part that multiplies no atom: the whole value of a constant.
  [[nodiscard]] int64_t constant() const { return constant_; }
  [[nodiscard]] std::span<const Term> terms() const { return terms_ ? *terms_ : std::span<const Term>(); }
  /// The atom, if the expression is exactly one.
  [[nodiscard]] const Atom* as_atom() const;

  friend std::strong_ordering operator<=>(const Expr& a, const Expr& b);
  friend bool operator==(const Expr& a, const Expr& b) { return std::is_eq(a <=> b); }

 private:
  int64_t constant_ = 0;
  std::shared_ptr<const std::vector<Term>> terms_;
};

struct Atom {
  enum class Kind : uint8_t { size, integer, index, floor_div, min, max };

  Kind kind;
  int id = 0;
  Expr left;  // for an index, its extent
  Expr right;

  [[nodiscard]] bool is_symbol() const { return kind <= Kind::index; }
  [[nodiscard]] bool is_index() const { return kind == Kind::index; }
  friend std::strong_ordering operator<=>(const Atom&, const Atom&) = default;
};

Expr operator+(const Expr& a, const Expr& b);
Expr operator*(const Expr& a, const Expr& b);
inline Expr operator-(const Expr& a) { return a * -1; }
inline Expr operator-(const Expr& a, const Expr& b) { return a + -b; }
Expr min(const Expr& a, const Expr& b);
Expr max(const Expr& a, const Expr& b);

/// Calls `visit` on every atom, nested ones too, but not on those in an index's extent.
void for_each_atom(const Expr& expr, const std::function<void(const Atom&)>& visit);
bool has_index(const Expr& expr);
bool has_index(const Expr& expr, int id);

/// Replaces each symbol by what `replacement` gives for it, and simplifies.
Expr substitute(const Expr& expr, const std::function<Expr(const Atom&)>& replacement);
/// Replaces `i<k>` by `indices[k]`.
Expr substitute(const Expr& expr, std::span<const Expr> indices);

/// How much `expr` grows when index `id` grows by one, if that does not depend on any index.
std::optional<Expr> stride_along(const Expr& expr, int id);

/// The greatest constant known to divide `expr`; 0 for zero.
int64_t known_factor(const Expr& expr);

}  // namespace ferrite
