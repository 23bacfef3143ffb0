#include "compiler/arithmetic.h"

#include "support/error.h"
#include "symbolic/text.h"
#include "symbolic/translate.h"

namespace ferrite {

using Operation = instruction::Compute::Op;

Number Arithmetic::operator()(const Expr& expr) { return translate(expr, *this); }

Number Arithmetic::symbol(const Atom& atom) const {
  const auto found = symbols_.find(atom.id);
  if (atom.is_index() || found == symbols_.end()) fail("{} is not known at this point of the program", Expr(atom));
  return {found->second, 0};
}

Number Arithmetic::add(Number a, Number b) {
  const bool both_vary = a.base != 0 && b.base != 0;
  const Register base = both_vary ? compute(Operation::add, {a.base, 0}, {b.base, 0}).base : a.base + b.base;
  return {base, static_cast<int64_t>(static_cast<uint64_t>(a.addend) + b.addend)};
}

Number Arithmetic::apply(const Atom& atom, Number a, Number b) {
  if (atom.kind == Atom::Kind::floor_div) return compute(Operation::floor_div, a, b);
  return compute(atom.kind == Atom::Kind::min ? Operation::min : Operation::max, a, b);
}

Number Arithmetic::compute(Operation op, Number a, Number b) {
  const auto [entry, is_new] = computed_.try_emplace({op, a.base, a.addend, b.base, b.addend});
  if (is_new) {
    entry->second = fresh_register();
    program_->instructions.emplace_back(instruction::Compute{op, entry->second, a, b});
  }
  return {entry->second, 0};
}

}  // namespace ferrite
