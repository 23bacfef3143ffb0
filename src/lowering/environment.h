#pragma once
#include <optional>
#include <vector>

#include "graph/tensor.h"

namespace ferrite {

/// What each value of the ATen graph has become in the lowered one.
class Environment {
 public:
  Environment(const Graph& aten, bool is_training);

  [[nodiscard]] const Graph& aten() const { return *aten_; }
  [[nodiscard]] bool is_training() const { return is_training_; }
  Builder& builder() { return builder_; }

  /// The value as eager would have it: in memory, with eager's strides.
  [[nodiscard]] Tensor memory(Value value) { return {builder_, entries_[value].memory}; }
  /// Its elements at this point, as a pure value.
  Tensor pure(Value value);

  void define(Value value, const Tensor& memory, std::optional<Tensor> pure = std::nullopt);
  void define_view(Value value, Value base, const Tensor& memory, const Tensor& pure);

  /// Makes later reads of `value`, and of all that shares its memory, see what is written now.
  void note_write(Value value) { ++versions_[entries_[value].base]; }
  /// Treats a call's results as sharing memory with `operand`.
  void note_alias(Value value, Value operand) { entries_[value].base = entries_[operand].base; }

  int fresh_symbol() { return next_symbol_++; }

 private:
  struct Entry {
    Value memory = 0;
    std::optional<Value> pure;
    Value base = 0;   // the ATen value that owns the memory
    int version = 0;  // of the base, when `pure` was read
  };

  const Graph* aten_;
  bool is_training_;
  Builder builder_;
  std::vector<Entry> entries_;
  std::vector<int> versions_;
  int next_symbol_;
};

}  // namespace ferrite
