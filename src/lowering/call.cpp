#include "lowering/call.h"

#include <cmath>
#include <limits>

#include "support/ranges.h"

namespace ferrite {
namespace {

int64_t static_value(const Expr& expr) {
  only_if(expr.is_constant());
  return expr.constant();
}

int from_front(int64_t dimension, int rank) {
  only_if(dimension >= -rank && dimension < rank);
  return static_cast<int>(dimension < 0 ? dimension + rank : dimension);
}

}  // namespace

const Argument& Call::argument(int k) const {
  static const Argument kAbsent;
  return k < length(node_->arguments) ? node_->arguments[k] : kAbsent;
}

Value Call::aten_value(const Argument& tensor) const { return node_->operands[get<OperandRef>(tensor).position]; }

std::vector<std::optional<Tensor>> Call::tensors(int k) const {
  return mapped(get<Argument::List>(argument(k)), [&](const Argument& item) {
    return item.is_none() ? std::nullopt : std::optional(environment_->pure(aten_value(item)));
  });
}

Tensor Call::as(int k, DType dtype) const {
  if (is_tensor(k)) return cast(tensor(k), dtype);
  // Eager wraps or refuses an integer that does not fit, depending on the operator.
  if (const auto* integer = number(k).get<Expr>(); integer != nullptr && is_integer(dtype) && dtype != DType::i64) {
    only_if(static_value(*integer) >= lowest_integer(dtype) && integer->constant() <= highest_integer(dtype));
  }
  return constant(builder(), {.dtype = dtype, .device = result().device}, number(k));
}

Tensor Call::promoted(int k) const { return is_tensor(k) ? widened(as(k, result().dtype)) : as(k, compute_dtype()); }

Tensor Call::filler(int k) const {
  const DType dtype = result().dtype;
  const auto* integer = argument(k).get<Expr>();
  if (argument(k).get<double>() != nullptr || (integer != nullptr && integer->is_constant() && is_float(dtype))) {
    const double value = real(k);
    const auto within = [&](double lowest, double highest) { return value >= lowest && value <= highest; };
    constexpr double kLargestHalf = 65504;
    const double largest = dtype == DType::f16 ? kLargestHalf : std::numeric_limits<float>::max();
    only_if(is_float(dtype)
                ? dtype == DType::f64 || !std::isfinite(value) || within(-largest, largest)
                : within(static_cast<double>(lowest_integer(dtype)), static_cast<double>(highest_integer(dtype))));
  }
  return as(k, dtype);
}

const Argument& Call::number(int k) const {
  const Argument& given = argument(k);
  only_if(given.get<bool>() != nullptr || given.get<Expr>() != nullptr || given.get<double>() != nullptr);
  return given;
}

double Call::real(int k) const {
  const auto* given = argument(k).get<double>();
  return given != nullptr ? *given : static_cast<double>(integer(k));
}

int64_t Call::integer(int k) const { return static_value(expr(k)); }

std::vector<Expr> Call::exprs(int k) const {
  return mapped(get<Argument::List>(argument(k)), [](const Argument& item) { return get<Expr>(item); });
}

std::vector<int64_t> Call::integers(int k) const { return mapped(exprs(k), static_value); }

int Call::dimension(int k, int rank) const { return from_front(integer(k), rank); }

std::vector<int> Call::dimensions(int k, int rank) const {
  return mapped(integers(k), [&](int64_t dimension) { return from_front(dimension, rank); });
}

}  // namespace ferrite
