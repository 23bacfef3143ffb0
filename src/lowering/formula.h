#pragma once
#include <concepts>
#include <variant>
#include <vector>

#include "graph/tensor.h"

/// Arithmetic on tensor handles, so that a lowering reads as its formula. Operands broadcast, but are never promoted.
namespace ferrite {

/// A tensor, or a number that takes the dtype of the tensor beside it.
class Operand {
 public:
  // NOLINTBEGIN(google-explicit-constructor): formulas mix tensors and numbers
  Operand(const Tensor& tensor) : value_(tensor) {}
  Operand(const Argument& number) : value_(number) {}
  Operand(double number) : value_(Argument{number}) {}
  Operand(int number) : value_(Argument{Expr(number)}) {}
  // NOLINTEND(google-explicit-constructor)

  [[nodiscard]] const Tensor* tensor() const { return std::get_if<Tensor>(&value_); }
  [[nodiscard]] Tensor beside(const Tensor& other) const {
    return tensor() != nullptr ? *tensor() : constant(other.builder(), other.type(), std::get<Argument>(value_));
  }

 private:
  std::variant<Tensor, Argument> value_;
};

Tensor apply(ScalarOp function, const std::vector<Operand>& operands);

inline Tensor operator+(const Operand& a, const Operand& b) { return apply(ScalarOp::add, {a, b}); }
inline Tensor operator-(const Operand& a, const Operand& b) { return apply(ScalarOp::sub, {a, b}); }
inline Tensor operator*(const Operand& a, const Operand& b) { return apply(ScalarOp::mul, {a, b}); }
inline Tensor operator/(const Operand& a, const Operand& b) { return apply(ScalarOp::div, {a, b}); }
inline Tensor operator&(const Operand& a, const Operand& b) { return apply(ScalarOp::bit_and, {a, b}); }
inline Tensor operator|(const Operand& a, const Operand& b) { return apply(ScalarOp::bit_or, {a, b}); }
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

/// Elements of `x`. In `coordinates`, the indices after those of `sizes` stand for `indices`, which must lie below
/// `limits`.
Tensor gather(const Tensor& x, const Shape& sizes, Index coordinates, const std::vector<Tensor>& indices,
              const Shape& limits);

}  // namespace ferrite
