#pragma once
#include <cstdint>
#include <set>
#include <vector>

#include "graph/graph.h"

namespace ferrite {

/// The part of a value that a symbol is read from.
struct Binding {
  enum class Part : uint8_t { size, stride, integer };
  int symbol;
  Part part;
  int dimension;
};

/// The symbols that are bound at some point of a graph.
class SymbolScope {
 public:
  /// Binds, and returns, the symbols that `type` is the first to have.
  std::vector<Binding> bind(const Type& type);

  [[nodiscard]] bool binds_all_of(const Expr& expr) const;
  [[nodiscard]] bool binds_all_of(const Type& type) const;

 private:
  std::set<int> bound_;
};

/// A number above that of every symbol in `graph`.
int first_free_symbol(const Graph& graph);

}  // namespace ferrite
