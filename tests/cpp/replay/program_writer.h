#pragma once
#include <optional>
#include <string>
#include <vector>

#include "program/program.h"

namespace ferrite::fake {

/// Writes programs for the fake machine, as the assembler would. All vectors have the length of the first input.
class ProgramWriter {
 public:
  explicit ProgramWriter(int input_count);

  [[nodiscard]] int value_count() const { return static_cast<int>(values_.size()); }

  // Each takes and returns the numbers of values, of which the inputs are the first.
  int kernel(int a, int b);
  int random_kernel(int a, int b);
  /// Returns the second of its two results.
  int batch(int a, int b);
  int product(int a, int b);
  int call(const std::string& name, int a, int b);
  /// Three kernels, of which two write to an arena.
  int through_arena(int a, int b);
  /// Three rounds that carry `a`.
  int loop(int a, int b);
  int view(int a);
  void overwrite(int a, int b);

  Program finish(const std::vector<int>& outputs) &&;

 private:
  struct Value {
    Slot slot;
    std::optional<Number> address;
    size_t last_use;
  };

  Register fresh_register() { return program_.register_count++; }
  int define(std::optional<Number> address = std::nullopt);
  int allocate();
  /// Keeps later steps from using the values from `first` up to `result`, and returns its new number.
  int forget(int first, int result);
  Number address_of(int value);
  instruction::Launch launch(int kernel, int out, int a, int b, Number scalar);
  void emit(Instruction step, const std::vector<int>& used);

  Program program_;
  std::vector<Value> values_;
  std::vector<Value> hidden_;
  TensorSpec spec_;
  Number bytes_;
};

}  // namespace ferrite::fake
