#pragma once
#include <concepts>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "graph/graph.h"

namespace ferrite {

/// Appends nodes to a graph, and marks each with the current origin.
struct Builder {
  Graph graph;
  std::shared_ptr<const Source> source;

  Value append(Node node, Type type) {
    node.source = source;
    return graph.append(std::move(node), std::move(type));
  }

  /// Appends a call whose arguments are its operands, and then `others`.
  std::vector<Value> call(std::string_view name, std::vector<Value> operands, const std::vector<Argument>& others,
                          std::vector<Type> results, Effect effect = Effect::none);
};

/// A handle on a value under construction. The functions below build primitives from such handles.
class Tensor {
 public:
  Tensor(Builder& builder, Value value) : builder_(&builder), value_(value) {}

  [[nodiscard]] Builder& builder() const { return *builder_; }
  [[nodiscard]] Value value() const { return value_; }
  /// By value, because building more nodes moves the graph's types.
  [[nodiscard]] Type type() const { return held(); }
  [[nodiscard]] Shape sizes() const { return held().sizes; }
  [[nodiscard]] Expr size(int dimension) const { return held().sizes.at(dimension); }
  [[nodiscard]] int rank() const { return held().rank(); }
  [[nodiscard]] DType dtype() const { return held().dtype; }
  [[nodiscard]] Device device() const { return held().device; }

  /// Appends `node`, whose pure result is on this tensor's device.
  [[nodiscard]] Tensor derive(Node node, DType dtype, Shape sizes) const {
    return {*builder_,
            builder_->append(std::move(node), {.dtype = dtype, .device = device(), .sizes = std::move(sizes)})};
  }

 private:
  [[nodiscard]] const Type& held() const { return builder_->graph.types[value_]; }

  Builder* builder_;
  Value value_;
};

/// `number` (a bool, an Expr or a double) everywhere, converted to the dtype of `type`.
Tensor constant(Builder& builder, const Type& type, const Argument& number);
/// The value that leaves a reduction of `x` by `function` unchanged, with no dimension.
Tensor identity_like(ScalarOp function, const Tensor& x);
Tensor iota(Builder& builder, Device device, const Shape& sizes, const Expr& position);

/// Applies `function`, after broadcasting the operands against each other.
Tensor map(ScalarOp function, std::vector<Tensor> operands);
Tensor cast(const Tensor& x, DType dtype);
Tensor bitcast(const Tensor& x, DType dtype);

Tensor reindex(const Tensor& x, const Shape& sizes, Index coordinates);
Tensor overlay(const Tensor& x, Index coordinates, const std::vector<Expr>& guards, const Tensor& elsewhere);
Tensor broadcast(const Tensor& x, const Shape& sizes);
Tensor reshape(const Tensor& x, const Shape& sizes);
Tensor permute(const Tensor& x, const Order& order);
Tensor narrow(const Tensor& x, int dimension, const Expr& start, const Expr& size);

/// Reduced dimensions keep size 1.
Tensor reduce(ScalarOp function, const Tensor& x, const std::vector<int>& dimensions);
Tensor scan(ScalarOp function, const Tensor& x, int dimension);
Tensor fold(ScalarOp function, const Tensor& matrix, int64_t parts);
Tensor contract(const Tensor& left, const Tensor& right);

Tensor load(const Tensor& memory);
Tensor materialize(const Tensor& x, Shape strides);
Tensor view(const Tensor& memory, Shape sizes, Shape strides, const Expr& offset);

Shape broadcast_sizes(const Shape& a, const Shape& b);
/// The coordinates in a tensor of sizes `from`, for each element of its broadcast or reshaped form.
Index broadcast_coordinates(const Shape& from, const Shape& to);
Index reshape_coordinates(const Shape& from, const Shape& to);
Index permute_coordinates(const Shape& from, const Order& order);

}  // namespace ferrite
