#include "cuda/writer.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "support/format.h"
#include "symbolic/bounds.h"
#include "symbolic/division.h"
#include "symbolic/translate.h"

namespace ferrite::cuda {

class Writer::IndexAlgebra {
 public:
  explicit IndexAlgebra(Writer& writer) : writer_(writer) {}

  static std::string constant(int64_t value) {
    const bool is_small = value >= 0 && value <= std::numeric_limits<int32_t>::max();
    if (is_small) return format("{}u", value);
    return value < 0 ? format("idx(-{}ull)", -static_cast<uint64_t>(value)) : format("idx({})", value);
  }

  [[nodiscard]] std::string symbol(const Atom& atom) const {
    return atom.is_index() ? writer_.index_names_.at(atom.id) : format("s{}", atom.id);
  }

  // A polynomial multiplies only names and constants, so it needs no brackets.
  static std::string add(const std::string& a, const std::string& b) { return a + " + " + b; }
  static std::string mul(const std::string& a, const std::string& b) { return a + " * " + b; }

  std::string apply(const Atom& atom, const std::string& left, const std::string& right) {
    return writer_.value("idx", spell(atom, left, right));
  }

 private:
  static std::string spell(const Atom& atom, const std::string& a, const std::string& b) {
    if (atom.kind == Atom::Kind::min) return format("sidx({0}) < sidx({1}) ? {0} : {1}", a, b);
    if (atom.kind == Atom::Kind::max) return format("sidx({0}) < sidx({1}) ? {1} : {0}", a, b);
    if (!has_nonnegative_operands(atom)) return format("floor_divide<sidx>({}, {})", a, b);
    if (atom.right.is_constant()) return format("({}) / {}", a, b);
    return format("({1} == 0 ? 0 : {0}) / ({1} == 0 ? 1 : {1})", a, b);
  }

  Writer& writer_;
};

void Writer::line(const std::string& text) {
  text_.append(2 * scopes_.size(), ' ');
  text_ += text;
  text_ += '\n';
}

void Writer::open(const std::string& header) {
  line(header + " {");
  scopes_.emplace_back();
}

void Writer::close() {
  scopes_.pop_back();
  line("}");
}

std::string Writer::value(const std::string& type, const std::string& expression) {
  std::string key = type + expression;
  for (const auto& scope : scopes_) {
    if (const auto found = scope.find(key); found != scope.end()) return found->second;
  }
  std::string name = fresh_name();
  line("const " + type + " " + name + " = " + expression + ";");
  scopes_.back().emplace(std::move(key), name);
  return name;
}

std::string Writer::fresh_name() { return "v" + std::to_string(names_++); }

void Writer::name_index(int id, std::string name) { index_names_[id] = std::move(name); }

std::string Writer::index(const Expr& expr) {
  IndexAlgebra algebra(*this);
  const std::string text = translate(expr, algebra);
  return expr.is_constant() || expr.as_atom() != nullptr ? text : value("idx", text);
}

std::string Writer::is_nonnegative(const Expr& expr) {
  const Expr reduced = reduced_inequality(expr);
  if (provably_nonnegative(reduced)) return "true";
  if (provably_nonnegative(-1 - reduced)) return "false";
  return value("bool", format("sidx({}) <= {}", index(reduced.constant() - reduced), reduced.constant()));
}

std::string Writer::all_of(std::vector<std::string> conditions) {
  if (std::ranges::find(conditions, "false") != conditions.end()) return "false";
  std::erase(conditions, "true");
  if (conditions.empty()) return "true";
  return conditions.size() == 1 ? conditions[0] : value("bool", join(conditions, " & "));
}

Expr reduced_inequality(const Expr& expr) {
  return expr.is_constant() ? expr : expr / known_factor(expr - expr.constant());
}

}  // namespace ferrite::cuda
