#pragma once
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lowering/call.h"

namespace ferrite {

/// One tensor per result, or none where the call gives `None`. A pure one is cast and reshaped to the result's type.
using Results = std::vector<std::optional<Tensor>>;

/// For each result of a view, its elements' coordinates in argument 0.
using Views = std::vector<Index>;

/// The lowerings by operator. `names` is one or more ATen overloads: "mul.Tensor mul.Scalar", or "neg" for a default.
class Table {
 public:
  /// Defines the call's results in its environment.
  using Lowering = std::function<void(const Call&)>;

  void formula(std::string_view names, std::function<Tensor(const Call&)> build);
  void formulas(std::string_view names, std::function<Results(const Call&)> build);
  void view(std::string_view names, std::function<Index(const Call&)> build);
  void views(std::string_view names, std::function<Views(const Call&)> build);
  void add(std::string_view names, const Lowering& lowering);

  /// Takes a full name, such as "aten::mul.Tensor".
  [[nodiscard]] const Lowering* find(const std::string& name) const;

 private:
  std::map<std::string, Lowering> lowerings_;
};

const Table& lowering_table();

// One for each family of operators, in the file of its name.
void add_activations(Table& table);
void add_arithmetic(Table& table);
void add_convolution(Table& table);
void add_creation(Table& table);
void add_dropout(Table& table);
void add_indexing(Table& table);
void add_joins(Table& table);
void add_losses(Table& table);
void add_matmul(Table& table);
void add_norms(Table& table);
void add_pooling(Table& table);
void add_reductions(Table& table);
void add_views(Table& table);

}  // namespace ferrite
