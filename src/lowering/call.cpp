#include "lowering/call.h"

#include <cmath>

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

Device Call::device() const {
  int k = 0;
  while (!result(k).is_tensor()) ++k;
  return result(k).device;
}

Tensor Call::tensor(const Argument& given) const {
  const Value value = aten_value(given);
  const Type& own = environment_->aten().types[value];
  only_if(product(own.sizes) != 0);
  if (own.device == device()) return environment_->pure(value);
  // A CPU scalar reaches a GPU kernel as an argument.
  only_if(own.dtype != DType::u64);
  const Type word = environment_->fresh_integer();
  const Value fetched = builder().append({.op = Op::fetch, .operands = {environment_->memory(value).value()}}, word);
  const Tensor bits(builder(),
                    builder().append({.op = Op::constant, .operands = {fetched}, .arguments = {{word.integer}}},
                                     {.dtype = DType::i64, .device = device()}));
  return cast(is_float(own.dtype) ? bitcast(bits, DType::f64) : bits, own.dtype);
}

Tensor Call::memory(int k) const {
  only_if(product(type(k).sizes) != 0 && type(k).device == device());
  return environment_->memory(aten_value(argument(k)));
}

std::vector<std::optional<Tensor>> Call::tensors(int k) const {
  return mapped(get<Argument::List>(argument(k)),
                [&](const Argument& item) { return item.is_none() ? std::nullopt : std::optional(tensor(item)); });
}

Tensor Call::as(int k, DType dtype) const {
  if (is_tensor(k)) return cast(tensor(k), dtype);
  // Eager wraps or refuses an integer that does not fit, depending on the operator.
  if (const auto* integer = number(k).get<Expr>(); integer != nullptr && is_integer(dtype) && dtype != DType::i64) {
    only_if(static_value(*integer) >= lowest_integer(dtype) && integer->constant() <= highest_integer(dtype));
  }
  return constant(builder(), {.dtype = dtype, .device = device()}, number(k));
}

// A CPU scalar stands for a Python number, and keeps its precision as one does.
Tensor Call::promoted(int k) const {
  const bool is_scalar = !is_tensor(k) || (type(k).rank() == 0 && type(k).device == Device{} && result().rank() > 0);
  return is_scalar ? as(k, compute_dtype()) : rounded(k);
}

Tensor Call::floating(int k) const {
  only_if(is_float(result().dtype));
  return promoted(k);
}

Tensor Call::numeric(int k) const {
  only_if(result().dtype != DType::boolean);
  return promoted(k);
}

Tensor Call::float_tensor(int k) const {
  only_if(is_float(type(k).dtype));
  return widened(tensor(k));
}

Tensor Call::filler(int k) const {
  const DType dtype = result().dtype;
  const auto* integer = argument(k).get<Expr>();
  if (argument(k).get<double>() != nullptr || (integer != nullptr && integer->is_constant() && is_float(dtype))) {
    const double value = real(k);
    const auto within = [&](double lowest, double highest) { return value >= lowest && value <= highest; };
    only_if(is_float(dtype)
                ? !std::isfinite(value) || within(-largest_float(dtype), largest_float(dtype))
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

std::vector<int> Call::reduced(int k) const {
  const int rank = type(0).rank();
  const auto* list = argument(k).get<Argument::List>();
  if (rank == 0 || !is_given(k) || (list != nullptr && list->empty())) return sequence(0, rank);
  std::vector<int> chosen = list != nullptr ? dimensions(k, rank) : std::vector{dimension(k, rank)};
  std::ranges::sort(chosen);
  return chosen;
}

}  // namespace ferrite
