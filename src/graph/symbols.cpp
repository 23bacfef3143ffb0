#include "graph/symbols.h"

#include <algorithm>

namespace ferrite {

std::vector<Binding> SymbolScope::bind(const Type& type) {
  std::vector<Binding> bindings;
  const auto offer = [&](const Expr& expr, Binding::Part part, int dimension) {
    const Atom* atom = expr.as_atom();
    if (atom != nullptr && atom->is_symbol() && bound_.insert(atom->id).second) {
      bindings.push_back({atom->id, part, dimension});
    }
  };
  offer(type.integer, Binding::Part::integer, 0);
  for (int d = 0; d < type.rank(); ++d) offer(type.sizes[d], Binding::Part::size, d);
  for (int d = 0; d < type.rank() && type.in_memory(); ++d) offer(type.memory_strides()[d], Binding::Part::stride, d);
  return bindings;
}

bool SymbolScope::binds_all_of(const Expr& expr) const {
  bool is_bound = true;
  for_each_atom(expr, [&](const Atom& atom) {
    is_bound = is_bound && (!atom.is_symbol() || atom.is_index() || bound_.contains(atom.id));
  });
  return is_bound;
}

bool SymbolScope::binds_all_of(const Type& type) const {
  const auto binds_each = [&](const Shape& exprs) {
    return std::ranges::all_of(exprs, [&](const Expr& expr) { return expr.is_constant() || binds_all_of(expr); });
  };
  return binds_all_of(type.integer) && binds_each(type.sizes) &&
         (!type.in_memory() || binds_each(type.memory_strides()));
}

int first_free_symbol(const Graph& graph) {
  SymbolScope scope;
  int free = 0;
  for (const Type& type : graph.types) {
    for (const Binding& binding : scope.bind(type)) free = std::max(free, binding.symbol + 1);
  }
  return free;
}

}  // namespace ferrite
