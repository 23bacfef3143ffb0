#pragma once
#include <optional>
#include <vector>

#include "graph/aliases.h"
#include "passes/costs.h"
#include "passes/rewrite.h"

namespace ferrite {

/// Turns the operands of library calls, which are values in memory of the old graph, into those of a `contract`.
class Factors {
 public:
  /// `is_frozen` is by value of the old graph.
  Factors(const Graph& graph, Rewriter& rewriter, std::vector<bool> is_frozen);

  [[nodiscard]] bool is_frozen(Value memory) const { return is_frozen_[memory]; }

  /// The formula that fills `memory`, if it is cheap and reads only the graph's inputs, as a weight's cast does.
  /// Any other formula is better computed by the kernel that makes its sources.
  [[nodiscard]] std::optional<Tensor> formula(Value memory) const;
  /// The same, if it is more than a copy.
  [[nodiscard]] std::optional<Tensor> prologue(Value memory) const;
  [[nodiscard]] Tensor loaded(Value memory) const { return load((*rewriter_)[memory]); }

 private:
  [[nodiscard]] std::optional<int> cost_of(Value memory) const;

  const Graph* graph_;
  Rewriter* rewriter_;
  Aliases aliases_;
  std::vector<bool> is_frozen_;
  std::vector<std::optional<int>> costs_;  // of the pure values that are such formulas
};

/// Whether products of such tensors are generated.
bool generates(const Type& type, const ProductCosts& costs);

/// `x` in the type in which it is multiplied.
Tensor as_factor(const Tensor& x, const ProductCosts& costs);

/// The same elements, read from a new buffer in which a product takes them as its columns without packing them.
Tensor through_panels(const Tensor& columns, const ProductCosts& costs);

}  // namespace ferrite
