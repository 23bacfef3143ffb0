#include "lowering/table.h"

#include <sstream>

#include "graph/indexing.h"
#include "graph/text.h"
#include "support/error.h"
#include "support/ranges.h"

namespace ferrite {
namespace {

/// PyTorch guards strides against empty sizes, `2*max(s0, 1)`. Without that they are the same for any other tensor.
Expr unless_empty(const Expr& stride) {
  Expr sum = stride.constant();
  for (const Term& term : stride.terms()) {
    Expr product = term.coefficient;
    for (const AtomPtr& atom : term.factors) {
      const bool guards = atom->kind == Atom::Kind::max && (atom->left == 1 || atom->right == 1);
      product = product * (guards ? atom->left * atom->right : Expr(atom));
    }
    sum = sum + product;
  }
  return sum;
}

/// Whether the elements fill their memory, with no gap and no overlap.
bool is_dense(const Type& type) {
  const Shape strides = mapped(type.memory_strides(), unless_empty);
  return same_strides(type.sizes, strides, dense_strides(type.sizes, order_by_strides(strides)));
}

void define_formula(const Call& call, int k, const Tensor& built) {
  const Type& type = call.result(k);
  const Value result = call.node().results[k];
  if (built.type() == type) {
    call.environment().define(result, built);
    return;
  }
  Tensor pure = cast(built.type().in_memory() ? load(built) : built, type.dtype);
  // Counts may also be equal by a guard that only the front end knows.
  const bool same_count = element_count(pure.type()) == element_count(type) || pure.rank() > type.rank();
  pure = same_count ? reshape(pure, type.sizes) : broadcast(pure, type.sizes);
  call.environment().define(result, materialize(pure, type.memory_strides()), pure);
}

void define_formulas(const Call& call, const Results& results) {
  check(results.size() == call.node().results.size(), "{} results were lowered, not {}", results.size(),
        call.node().results.size());
  for (int k = 0; k < length(results); ++k) {
    if (!call.result(k).is_tensor()) continue;
    const std::optional<Tensor>& built = results[k];
    if (!built) throw Unsupported{};
    define_formula(call, k, *built);
  }
}

void define_views(const Call& call, const Views& views) {
  const Value base = call.aten_value(call.argument(0));
  for (int k = 0; k < length(views); ++k) {
    const Type& type = call.result(k);
    const Index first = substitute(views[k], Index(type.sizes.size()));
    const Tensor memory =
        view(call.memory(0), type.sizes, type.memory_strides(), dot(first, call.type(0).memory_strides()));
    call.environment().define_view(call.node().results[k], base, memory, reindex(call.tensor(0), type.sizes, views[k]));
  }
}

}  // namespace

void Table::add(std::string_view names, const Lowering& lowering) {
  std::istringstream words{std::string(names)};
  for (std::string name; words >> name;) {
    const std::string full = "aten::" + name + (name.find('.') == std::string::npos ? ".default" : "");
    check(lowerings_.emplace(full, lowering).second, "{} has two lowerings", full);
  }
}

void Table::formulas(std::string_view names, std::function<Results(const Call&)> build) {
  add(names, [build = std::move(build)](const Call& call) {
    for (int k = 0; k < length(call.node().results); ++k)
      only_if(!call.result(k).is_tensor() || is_dense(call.result(k)));
    define_formulas(call, build(call));
  });
}

void Table::formula(std::string_view names, std::function<Tensor(const Call&)> build) {
  formulas(names, [build = std::move(build)](const Call& call) { return Results{build(call)}; });
}

void Table::views(std::string_view names, std::function<Views(const Call&)> build) {
  add(names, [build = std::move(build)](const Call& call) { define_views(call, build(call)); });
}

void Table::view(std::string_view names, std::function<Index(const Call&)> build) {
  views(names, [build = std::move(build)](const Call& call) { return Views{build(call)}; });
}

const Table::Lowering* Table::find(const std::string& name) const {
  const auto found = lowerings_.find(name);
  return found == lowerings_.end() ? nullptr : &found->second;
}

const Table& lowering_table() {
  static const Table kTable = [] {
    Table table;
    for (auto* add_family : {add_activations, add_arithmetic, add_convolution, add_creation, add_dropout, add_indexing,
                             add_joins, add_losses, add_matmul, add_norms, add_pooling, add_reductions, add_views}) {
      add_family(table);
    }
    return table;
  }();
  return kTable;
}

}  // namespace ferrite
