#pragma once
#include <functional>

#include "graph/tensor.h"

namespace ferrite {

/// Builds a new graph from an old one, node by node.
class Rewriter {
 public:
  enum class Inputs : uint8_t { same, none };

  explicit Rewriter(const Graph& old, Inputs inputs = Inputs::same);

  Builder& builder() { return builder_; }
  Tensor operator[](Value old) { return {builder_, renamed_[old]}; }
  void replace(Value old, const Tensor& now) { renamed_[old] = now.value(); }

  /// `old`, reading the new graph's values.
  [[nodiscard]] Node translated(const Node& old) const;
  void copy(const Node& old);

  [[nodiscard]] bool has(Value old) const { return renamed_[old] != kMissing; }
  /// The old nodes that must still be copied before `values` can be used, in their order.
  [[nodiscard]] std::vector<const Node*> missing_for(const std::vector<Value>& values) const;

  /// Calls `visit` on each old node in order, and returns the new graph.
  Graph run(const std::function<void(const Node&)>& visit);

 private:
  static constexpr Value kMissing = -1;

  const Graph* old_;
  Builder builder_;
  std::vector<Value> renamed_;
};

}  // namespace ferrite
