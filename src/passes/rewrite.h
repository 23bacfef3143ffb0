#pragma once
#include <functional>

#include "graph/tensor.h"

namespace ferrite {

/// Builds a new graph from an old one, node by node.
class Rewriter {
 public:
  explicit Rewriter(const Graph& old);

  Builder& builder() { return builder_; }
  Tensor operator[](Value old) { return {builder_, renamed_[old]}; }
  void replace(Value old, const Tensor& now) { renamed_[old] = now.value(); }

  /// `old`, reading the new graph's values.
  [[nodiscard]] Node translated(const Node& old) const;
  void copy(const Node& old);

  /// Calls `visit` on each old node in order, and returns the new graph.
  Graph run(const std::function<void(const Node&)>& visit);

 private:
  const Graph* old_;
  Builder builder_;
  std::vector<Value> renamed_;
};

}  // namespace ferrite
