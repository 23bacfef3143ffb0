#pragma once
#include <optional>
#include <vector>

#include "graph/symbols.h"
#include "graph/tensor.h"
#include "lowering/options.h"

namespace ferrite {

/// What each value of the ATen graph has become in the lowered one.
class Environment {
 public:
  Environment(const Graph& aten, LoweringOptions options);

  [[nodiscard]] const Graph& aten() const { return *aten_; }
  [[nodiscard]] const LoweringOptions& options() const { return options_; }
  Builder& builder() { return builder_; }

  /// The value as eager would have it: in memory, with eager's strides.
  [[nodiscard]] Tensor memory(Value value) { return {builder_, entries_[value].memory}; }
  /// Its elements at this point, as a pure value.
  Tensor pure(Value value);
  /// The same, if that takes no new load.
  std::optional<Tensor> known_pure(Value value);

  void define(Value value, const Tensor& memory, std::optional<Tensor> pure = std::nullopt);
  void define_view(Value value, Value base, const Tensor& memory, const Tensor& pure);

  /// Makes later reads of `value`, and of all that shares its memory, see what is written now.
  void note_write(Value value) { ++versions_[entries_[value].base]; }
  /// Treats a call's results as sharing memory with `operand`.
  void note_alias(Value value, Value operand) { entries_[value].base = entries_[operand].base; }

  /// The type of an integer that is not known until the program runs.
  Type fresh_integer(Device device = {}) {
    return {.kind = Type::Kind::integer, .device = device, .integer = Expr::integer(next_symbol_++)};
  }
  /// Whether `expr` has a symbol that no guard of the front end can have seen.
  [[nodiscard]] bool depends_on_data(const Expr& expr) const { return !input_symbols_.binds_all_of(expr); }

 private:
  struct Entry {
    Value memory = 0;
    std::optional<Value> pure;
    Value base = 0;   // the ATen value that owns the memory
    int version = 0;  // of the base, when `pure` was read
  };

  const Graph* aten_;
  LoweringOptions options_;
  SymbolScope input_symbols_;
  Builder builder_;
  std::vector<Entry> entries_;
  std::vector<int> versions_;
  int next_symbol_;
};

}  // namespace ferrite
