#include "graph/tensor.h"

#include <utility>

#include "support/error.h"
#include "support/ranges.h"

namespace ferrite {

std::vector<Value> Builder::call(std::string_view name, std::vector<Value> operands,
                                 const std::vector<Argument>& others, std::vector<Type> results, Effect effect) {
  std::vector<Argument> arguments =
      mapped(sequence(0, length(operands)), [](int k) { return Argument{OperandRef{k}}; });
  arguments.insert(arguments.end(), others.begin(), others.end());
  Node node{.op = Op::call,
            .operands = std::move(operands),
            .name = std::string(name),
            .arguments = std::move(arguments),
            .effect = effect,
            .source = source};
  return graph.append(std::move(node), std::move(results)).results;
}

Tensor constant(Builder& builder, const Type& type, const Argument& number) {
  const auto make = [&](DType dtype, Argument value) {
    const Type made{.dtype = dtype, .device = type.device, .sizes = type.sizes};
    return cast({builder, builder.append({.op = Op::constant, .arguments = {std::move(value)}}, made)}, type.dtype);
  };
  if (const auto* real = number.get<double>())
    return make(is_float(type.dtype) ? compute_type(type.dtype) : DType::f64, {*real});
  const auto* flag = number.get<bool>();
  const Expr integer = flag != nullptr ? Expr(*flag ? 1 : 0) : std::get<Expr>(number.value);
  if (!integer.is_constant()) return make(DType::i64, {integer});
  const int64_t value = integer.constant();
  if (is_float(type.dtype)) return make(compute_type(type.dtype), {static_cast<double>(value)});
  const bool fits = value >= lowest_integer(type.dtype) && value <= highest_integer(type.dtype);
  return make(fits ? type.dtype : DType::i64, {integer});
}

Tensor identity_like(ScalarOp function, const Tensor& x) {
  const Literal identity = identity_of(function, x.dtype());
  const Argument number =
      is_float(x.dtype()) ? Argument{std::get<double>(identity)} : Argument{Expr(std::get<int64_t>(identity))};
  return constant(x.builder(), {.dtype = x.dtype(), .device = x.device()}, number);
}

Tensor iota(Builder& builder, Device device, const Shape& sizes, const Expr& position) {
  return {builder, builder.append({.op = Op::iota, .exprs = {position}},
                                  {.dtype = DType::i64, .device = device, .sizes = sizes})};
}

Tensor map(ScalarOp function, std::vector<Tensor> operands) {
  Shape sizes;
  for (const Tensor& operand : operands) sizes = broadcast_sizes(sizes, operand.sizes());
  for (Tensor& operand : operands) operand = broadcast(operand, sizes);
  const std::vector<DType> dtypes = mapped(operands, [](const Tensor& x) { return x.dtype(); });
  Node node{
      .op = Op::map, .function = function, .operands = mapped(operands, [](const Tensor& x) { return x.value(); })};
  return operands[0].derive(std::move(node), result_type(function, dtypes), std::move(sizes));
}

Tensor cast(const Tensor& x, DType dtype) {
  return x.dtype() == dtype ? x : x.derive({.op = Op::map, .operands = {x.value()}}, dtype, x.sizes());
}

Tensor bitcast(const Tensor& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  return x.derive({.op = Op::map, .function = ScalarOp::bitcast, .operands = {x.value()}}, dtype, x.sizes());
}

Tensor reindex(const Tensor& x, const Shape& sizes, Index coordinates) {
  return x.derive({.op = Op::reindex, .operands = {x.value()}, .exprs = std::move(coordinates)}, x.dtype(), sizes);
}

Tensor overlay(const Tensor& x, Index coordinates, const std::vector<Expr>& guards, const Tensor& elsewhere) {
  coordinates.insert(coordinates.end(), guards.begin(), guards.end());
  return x.derive({.op = Op::overlay, .operands = {x.value(), elsewhere.value()}, .exprs = std::move(coordinates)},
                  x.dtype(), elsewhere.sizes());
}

Tensor broadcast(const Tensor& x, const Shape& sizes) {
  const Shape own = x.sizes();
  return own == sizes ? x : reindex(x, sizes, broadcast_coordinates(own, sizes));
}

Tensor reshape(const Tensor& x, const Shape& sizes) {
  const Shape own = x.sizes();
  return own == sizes ? x : reindex(x, sizes, reshape_coordinates(own, sizes));
}

Tensor permute(const Tensor& x, const Order& order) {
  return reindex(x, permuted(x.sizes(), order), permute_coordinates(x.sizes(), order));
}

Tensor narrow(const Tensor& x, int dimension, const Expr& start, const Expr& size) {
  Shape sizes = x.sizes();
  sizes.at(dimension) = size;
  Index coordinates = identity_index(sizes);
  coordinates[dimension] = coordinates[dimension] + start;
  return reindex(x, sizes, std::move(coordinates));
}

Tensor reduce(ScalarOp function, const Tensor& x, const std::vector<int>& dimensions) {
  Node node{.op = Op::reduce, .function = function, .operands = {x.value()}};
  Shape sizes = x.sizes();
  for (int d : dimensions) {
    if (std::exchange(sizes.at(d), 1) != 1) node.exprs.emplace_back(d);
  }
  return node.exprs.empty() ? x : x.derive(std::move(node), x.dtype(), std::move(sizes));
}

Tensor scan(ScalarOp function, const Tensor& x, int dimension) {
  if (x.size(dimension) == 1) return x;
  return x.derive({.op = Op::scan, .function = function, .operands = {x.value()}, .exprs = {dimension}}, x.dtype(),
                  x.sizes());
}

Tensor fold(ScalarOp function, const Tensor& matrix, int64_t parts) {
  return matrix.derive({.op = Op::fold, .function = function, .operands = {matrix.value()}}, matrix.dtype(),
                       {parts, matrix.size(1)});
}

Tensor contract(const Tensor& left, const Tensor& right) {
  Shape sizes = left.sizes();
  sizes.back() = right.sizes().back();
  return left.derive({.op = Op::contract, .function = ScalarOp::fma, .operands = {left.value(), right.value()}},
                     DType::f32, std::move(sizes));
}

Tensor load(const Tensor& memory) {
  return memory.derive({.op = Op::load, .operands = {memory.value()}}, memory.dtype(), memory.sizes());
}

Tensor materialize(const Tensor& x, Shape strides) {
  Builder& builder = x.builder();
  return {builder,
          builder.append({.op = Op::materialize, .operands = {x.value()}}, x.type().with_strides(std::move(strides)))};
}

Tensor view(const Tensor& memory, Shape sizes, Shape strides, const Expr& offset) {
  Type type{
      .dtype = memory.dtype(), .device = memory.device(), .sizes = std::move(sizes), .strides = std::move(strides)};
  Builder& builder = memory.builder();
  return {builder, builder.append({.op = Op::view, .operands = {memory.value()}, .exprs = {offset}}, std::move(type))};
}

Shape broadcast_sizes(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast_sizes(b, a);
  Shape sizes = a;
  for (size_t d = 0, at = a.size() - b.size(); d < b.size(); ++d, ++at) {
    if (sizes[at] == 1) sizes[at] = b[d];
  }
  return sizes;
}

Index broadcast_coordinates(const Shape& from, const Shape& to) {
  const int added = length(to) - length(from);
  check(added >= 0, "{} dimensions do not broadcast to {}", from.size(), to.size());
  return mapped(sequence(0, length(from)), [&](int d) {
    const Expr& size = to[d + added];
    // Unequal expressions may still be equal sizes, by a guard that only the front end knows.
    const bool differ = from[d].is_constant() && size.is_constant() && from[d] != size;
    check(from[d] == 1 || !differ, "size {} does not broadcast to {}", from[d].constant(), size.constant());
    return from[d] == 1 ? Expr(0) : Expr::index(d + added, size);
  });
}

Index reshape_coordinates(const Shape& from, const Shape& to) {
  return unravel(dot(identity_index(to), contiguous_strides(to)), from);
}

Index permute_coordinates(const Shape& from, const Order& order) {
  Index coordinates(from.size());
  for (int d = 0; d < length(order); ++d) coordinates.at(order[d]) = Expr::index(d, from[order[d]]);
  return coordinates;
}

}  // namespace ferrite
