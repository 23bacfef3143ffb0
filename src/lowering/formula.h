#pragma once
#include <concepts>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "graph/tensor.h"

/// Arithmetic on tensor handles, so that a lowering reads as its formula. Operands broadcast, but are never promoted.
namespace ferrite {

/// A tensor, or a number that takes the dtype of the tensor beside it.
class Operand {
 public:
  // NOLINTBEGIN(google-explicit-constructor): formulas mix tensors and numbers
  Operand(const Tensor& tensor) : tensor_(tensor) {}
  Operand(Argument number) : number_(std::move(number)) {}
  Operand(double number) : number_{number} {}
  Operand(int number) : number_{Expr(number)} {}
  // NOLINTEND(google-explicit-constructor)

  [[nodiscard]] const Tensor* tensor() const { return tensor_ ? &*tensor_ : nullptr; }
  [[nodiscard]] Tensor beside(const Tensor& other) const {
    return tensor_ ? *tensor_ : constant(other.builder(), other.type(), number_);
  }

 private:
  std::optional<Tensor> tensor_;
  Argument number_;
};

Tensor apply(ScalarOp function, const std::vector<Operand>& operands);

inline Tensor operator+(const Operand& a, const Operand& b) { return apply(ScalarOp::add, {a, b}); }
inline Tensor operator-(const Operand& a, const Operand& b) { return apply(ScalarOp::sub, {a, b}); }
inline Tensor operator*(const Operand& a, const Operand& b) { return apply(ScalarOp::mul, {a, b}); }
inline Tensor operator/(const Operand& a, const Operand& b) { return apply(ScalarOp::div, {a, b}); }
inline Tensor operator&(const Operand& a, const Operand& b) { return apply(ScalarOp::bit_and, {a, b}); }
inline Tensor operator|(const Operand& a, const Operand& b) { return apply(ScalarOp::bit_or, {a, b}); }
inline Tensor operator^(const Operand& a, const Operand& b) { return apply(ScalarOp::bit_xor, {a, b}); }
inline Tensor operator<<(const Operand& a, const Operand& b) { return apply(ScalarOp::shift_left, {a, b}); }
inline Tensor operator>>(const Operand& a, const Operand& b) { return apply(ScalarOp::shift_right, {a, b}); }
inline Tensor operator-(const Tensor& x) { return map(ScalarOp::neg, {x}); }
inline Tensor operator~(const Tensor& x) { return map(ScalarOp::bit_not, {x}); }

inline Tensor equal(const Operand& a, const Operand& b) { return apply(ScalarOp::eq, {a, b}); }
inline Tensor unequal(const Operand& a, const Operand& b) { return apply(ScalarOp::ne, {a, b}); }
inline Tensor less(const Operand& a, const Operand& b) { return apply(ScalarOp::lt, {a, b}); }
inline Tensor at_most(const Operand& a, const Operand& b) { return apply(ScalarOp::le, {a, b}); }
inline Tensor minimum(const Operand& a, const Operand& b) { return apply(ScalarOp::min, {a, b}); }
inline Tensor maximum(const Operand& a, const Operand& b) { return apply(ScalarOp::max, {a, b}); }
inline Tensor fma(const Operand& a, const Operand& b, const Operand& c) { return apply(ScalarOp::fma, {a, b, c}); }

inline Tensor exp(const Tensor& x) { return map(ScalarOp::exp, {x}); }
inline Tensor log(const Tensor& x) { return map(ScalarOp::log, {x}); }
inline Tensor tanh(const Tensor& x) { return map(ScalarOp::tanh, {x}); }
inline Tensor erf(const Tensor& x) { return map(ScalarOp::erf, {x}); }
inline Tensor sqrt(const Tensor& x) { return map(ScalarOp::sqrt, {x}); }
inline Tensor rsqrt(const Tensor& x) { return map(ScalarOp::rsqrt, {x}); }
inline Tensor recip(const Tensor& x) { return map(ScalarOp::recip, {x}); }
inline Tensor square(const Tensor& x) { return x * x; }
inline Tensor abs(const Tensor& x) { return map(ScalarOp::abs, {x}); }
inline Tensor floor(const Tensor& x) { return map(ScalarOp::floor, {x}); }
inline Tensor expm1(const Tensor& x) { return map(ScalarOp::expm1, {x}); }
inline Tensor log1p(const Tensor& x) { return map(ScalarOp::log1p, {x}); }
inline Tensor sigmoid(const Tensor& x) { return recip(1 + exp(-x)); }
inline Tensor clamp(const Tensor& x, const Operand& lowest, const Operand& highest) {
  return minimum(maximum(x, lowest), highest);
}

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

inline Tensor is_nan(const Tensor& x) { return unequal(x, x); }
inline Tensor is_infinite(const Tensor& x) { return equal(abs(x), kInfinity); }
/// -1, 0 or 1, and 0 for NaN.
Tensor sign(const Tensor& x);
Tensor copy_sign(const Tensor& magnitude, const Tensor& sign);

Tensor where(const Tensor& condition, const Operand& chosen, const Operand& otherwise);

/// `x` in the type that arithmetic on it is done in.
inline Tensor widened(const Tensor& x) { return cast(x, compute_type(x.dtype())); }

/// How many elements `dimensions` of `x` have together.
Argument count_over(const Tensor& x, const std::vector<int>& dimensions);
inline Tensor sum(const Tensor& x, const std::vector<int>& dimensions) { return reduce(ScalarOp::add, x, dimensions); }
inline Tensor mean(const Tensor& x, const std::vector<int>& dimensions) {
  return sum(x, dimensions) / count_over(x, dimensions);
}

/// The coordinate along `dimension`, for each element of a tensor like `x`.
Tensor coordinate(const Tensor& x, int dimension);

/// `number` on the device of `model`, with no dimension.
Tensor scalar_like(const Tensor& model, const Argument& number);

/// `x`, whose kernel fails with `complaint` unless `holds` is true everywhere.
Tensor checked(const Tensor& x, const Tensor& holds, std::string complaint);

/// `base`, with `piece` at every `step`th position from `start` on.
Tensor place(const Tensor& piece, int dimension, const Expr& start, const Expr& step, const Tensor& base);

}  // namespace ferrite
