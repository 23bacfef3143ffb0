#include "symbolic/text.h"

#include <cctype>
#include <utility>

#include "support/format.h"
#include "symbolic/division.h"

namespace ferrite {
namespace {

std::string as_operand(const Expr& expr) {
  const bool bare = expr.is_constant() || (expr.as_atom() != nullptr && expr.as_atom()->kind != Atom::Kind::floor_div);
  return bare ? to_string(expr) : "(" + to_string(expr) + ")";
}

std::string print_atom(const Atom& atom) {
  switch (atom.kind) {
    case Atom::Kind::size:
      return "s" + std::to_string(atom.id);
    case Atom::Kind::integer:
      return "n" + std::to_string(atom.id);
    case Atom::Kind::index:
      return "i" + std::to_string(atom.id);
    case Atom::Kind::floor_div:
      return as_operand(atom.left) + "/" + as_operand(atom.right);
    case Atom::Kind::min:
    case Atom::Kind::max:
      break;
  }
  return format("{}({}, {})", atom.kind == Atom::Kind::min ? "min" : "max", atom.left, atom.right);
}

void append_signed(std::string& text, std::string addend) {
  if (text.empty()) {
    text = std::move(addend);
  } else {
    text += addend.starts_with('-') ? " - " + addend.substr(1) : " + " + addend;
  }
}

Expr parse_factor(Scanner& in, std::span<const Expr> extents) {
  if (in.accept("(")) {
    Expr inner = parse_expr(in, extents);
    in.expect(")");
    return inner;
  }
  if (const bool is_min = in.accept("min"); is_min || in.accept("max")) {
    in.expect("(");
    const Expr a = parse_expr(in, extents);
    in.expect(",");
    const Expr b = parse_expr(in, extents);
    in.expect(")");
    return is_min ? min(a, b) : max(a, b);
  }
  if (in.peek() == 's') return Expr::size(in.numbered('s'));
  if (in.peek() == 'n') return Expr::integer(in.numbered('n'));
  Scanner ahead = in;
  if (in.peek() == 'i') {
    const int id = in.numbered('i');
    if (std::cmp_greater_equal(id, extents.size())) ahead.fail_expecting(format("one of {} indices", extents.size()));
    return Expr::index(id, extents[id]);
  }
  if (ahead.accept("-") && std::isdigit(static_cast<unsigned char>(ahead.peek())) == 0) {
    in = ahead;
    return -parse_factor(in, extents);
  }
  return in.integer();
}

Expr parse_product(Scanner& in, std::span<const Expr> extents) {
  Expr value = parse_factor(in, extents);
  while (true) {
    if (in.accept("*")) {
      value = value * parse_factor(in, extents);
    } else if (in.accept("/")) {
      value = value / parse_factor(in, extents);
    } else if (in.accept("% ")) {  // without the space it begins a value's name
      value = value % parse_factor(in, extents);
    } else {
      return value;
    }
  }
}

}  // namespace

std::string to_string(const Expr& expr) {
  std::string text;
  for (const Term& term : expr.terms()) {
    const bool alone = term.coefficient == 1 && term.factors.size() == 1;
    std::string product = term.coefficient == 1 ? "" : std::to_string(term.coefficient) + "*";
    if (term.coefficient == -1) product = "-";
    product += join(term.factors, "*", [&](const AtomPtr& atom) {
      return atom->kind == Atom::Kind::floor_div && !alone ? "(" + print_atom(*atom) + ")" : print_atom(*atom);
    });
    // The sign of `-1/s0` belongs to the numerator.
    append_signed(text, alone && product.starts_with('-') ? "(" + product + ")" : product);
  }
  if (text.empty() || expr.constant() != 0) append_signed(text, std::to_string(expr.constant()));
  return text;
}

Expr parse_expr(Scanner& in, std::span<const Expr> extents) {
  Expr value = parse_product(in, extents);
  while (true) {
    if (in.accept("+")) {
      value = value + parse_product(in, extents);
    } else if (in.accept("-")) {
      value = value - parse_product(in, extents);
    } else {
      return value;
    }
  }
}

std::vector<Expr> parse_exprs(Scanner& in, std::string_view close) {
  std::vector<Expr> exprs;
  in.list_until(close, [&] { exprs.push_back(parse_expr(in)); });
  return exprs;
}

}  // namespace ferrite
