#pragma once
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "cpu/processor.h"
#include "types/scalar_op.h"

namespace llvm {
class Module;
class Value;
}  // namespace llvm

namespace ferrite::cpu {

class Builder;

/// A value in the generated code. With one lane it is uniform: a scalar, which is broadcast where it meets a vector.
/// Half-precision values are held as their bits.
struct Value {
  Builder* builder = nullptr;
  llvm::Value* ir = nullptr;
  DType dtype = DType::other;
  int lanes = 1;

  [[nodiscard]] bool is_uniform() const { return lanes == 1; }
};

/// The address of an element in the generated code. Booleans are bytes in memory.
struct Pointer {
  llvm::Value* ir = nullptr;
  DType dtype = DType::other;
};

/// A mutable value, which ends up in a register.
struct Variable {
  Builder* builder;
  llvm::Value* slot;
  DType dtype;
  int lanes;

  [[nodiscard]] Value get() const;
  void set(Value value) const;
};

/// Builds the LLVM IR of one function, a `CpuEntry`, in terms of element types and lane counts. Each method is about
/// one instruction. Nothing else in the emitter sees LLVM's headers.
class Builder {
 public:
  using Block = std::function<void()>;

  struct Parameters {
    Pointer arguments;
    Pointer helpers;
    Value begin;
    Value end;
    Pointer fault;
    Pointer workspace;
  };

  Builder(llvm::Module& module, const Processor& processor);
  Builder(const Builder&) = delete;
  Builder(Builder&&) = delete;
  Builder& operator=(const Builder&) = delete;
  Builder& operator=(Builder&&) = delete;
  ~Builder();

  [[nodiscard]] const Processor& processor() const { return processor_; }
  [[nodiscard]] const Parameters& parameters() const { return parameters_; }
  /// Returns 0 from the function, and turns its variables into registers.
  void finish();

  Value constant(Literal literal, DType dtype = DType::i64);
  /// 0, 1, 2, ...
  Value lane_numbers(int lanes, DType dtype);
  static bool is_constant(Value value);
  static std::optional<int64_t> as_integer(Value value);

  /// The operations that processors have. Float `min(a, b)` and `max(a, b)` give `a` if either is NaN.
  Value apply(ScalarOp op, std::vector<Value> operands);
  Value shift_left(Value value, int bits);
  /// Copies the sign if the type has one.
  Value shift_right(Value value, int bits);
  /// Converts between numbers of any type but bf16. Floats that do not fit an integer give an unspecified one.
  Value convert(Value value, DType to);
  /// The same bits, in as many lanes as they fill. Booleans are one bit each.
  Value reinterpret(Value value, DType to);
  /// Each lane of `a` and `b` holds a pair of bf16. Denormals count as zero, as they do in oneDNN.
  Value add_bf16_products(Value sums, Value a, Value b);
  /// Calls the function at `*function`, which takes and gives the type of `operands`.
  Value call(Pointer function, std::span<const Value> operands);

  Value broadcast(Value value, int lanes);
  /// Picks from the lanes of `a`, followed by those of `b`, which has as many.
  Value shuffle(Value a, Value b, std::span<const int> picks);
  /// Whether any lane of a boolean is true.
  Value any(Value mask);

  Pointer stack_array(DType dtype, int64_t count);
  /// Enough zeros for the widest load.
  Pointer zeros(DType dtype);
  /// The address that is stored at `word`.
  Pointer load_pointer(Pointer word, DType dtype);
  /// A vector of offsets gives a vector of addresses, for `gather` and `scatter`.
  Pointer offset(Pointer base, Value elements);
  Pointer select(Value condition, Pointer if_true, Pointer if_false);
  /// Lanes that `mask` turns off are not accessed, and load as zero.
  Value load(Pointer address, int lanes = 1, std::optional<Value> mask = {});
  void store(Pointer address, Value value, std::optional<Value> mask = {});
  Value gather(Pointer addresses, int lanes, std::optional<Value> mask);
  void scatter(Pointer addresses, Value value);
  /// Any address will do.
  void prefetch(Pointer address, int cache_level);

  Variable variable(Value initial);
  void when(Value condition, const Block& then, const Block& otherwise = {});
  /// Like `when`, with the block kept out of the way of the usual path.
  void rarely(Value condition, const Block& then);
  /// Runs `body` until it gives false.
  void repeat(const std::function<Value()>& body);
  /// Returns 1 from the function.
  void return_failure();

 private:
  friend struct Variable;
  struct State;

  void branch(Value condition, const Block& then, const Block& otherwise, bool is_rare);

  Processor processor_;
  std::unique_ptr<State> state_;
  Parameters parameters_;
};

}  // namespace ferrite::cpu
