#pragma once
#include <map>
#include <tuple>

#include "program/program.h"
#include "symbolic/expr.h"

namespace ferrite {

/// Turns expressions into register arithmetic at the end of a program. Each result is computed once.
class Arithmetic {
 public:
  explicit Arithmetic(Program& program) : program_(&program) {}

  Register fresh_register() { return program_->register_count++; }
  /// The register that the caller is about to fill with `symbol`.
  Register bind(int symbol) { return symbols_[symbol] = fresh_register(); }

  Number operator()(const Expr& expr);

  // The algebra that `translate` takes.
  static Number constant(int64_t value) { return {0, value}; }
  [[nodiscard]] Number symbol(const Atom& atom) const;
  Number add(Number a, Number b);
  Number mul(Number a, Number b) { return compute(instruction::Compute::Op::mul, a, b); }
  Number apply(const Atom& atom, Number a, Number b);

 private:
  Number compute(instruction::Compute::Op op, Number a, Number b);

  Program* program_;
  std::map<int, Register> symbols_;
  std::map<std::tuple<instruction::Compute::Op, Register, int64_t, Register, int64_t>, Register> computed_;
};

}  // namespace ferrite
