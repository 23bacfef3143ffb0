#include <algorithm>
#include <map>

#include "lowering/selection.h"
#include "lowering/table.h"
#include "support/ranges.h"

namespace ferrite {
namespace {

constexpr ScalarOp kOverwrite = ScalarOp::cast;

/// How the elements that go to one place are combined.
struct Combination {
  ScalarOp function = kOverwrite;
  bool includes_self = true;
  bool averages = false;
};

Combination named(const std::string& name, bool includes_self = true) {
  static const std::map<std::string, ScalarOp> kFunctions{
      {"sum", ScalarOp::add},      {"add", ScalarOp::add},  {"mean", ScalarOp::add}, {"prod", ScalarOp::mul},
      {"multiply", ScalarOp::mul}, {"amax", ScalarOp::max}, {"amin", ScalarOp::min}};
  only_if(kFunctions.contains(name));
  return {kFunctions.at(name), includes_self, name == "mean"};
}

/// On a GPU, elements that meet arrive in any order. That is allowed where it cannot matter, or does in eager too.
void require_any_order(const Call& call, const Selection& at, ScalarOp function, bool eager_has_order = false) {
  const bool commutes = function == ScalarOp::min || function == ScalarOp::max ||
                        (function != kOverwrite && !is_float(call.result().dtype));
  const auto is_single = [&](int d) {
    return at.sizes[d] == 1 || contains(at.coordinates, Expr::index(d, at.sizes[d]));
  };
  only_if(call.is_on_cpu() || commutes || std::ranges::all_of(sequence(0, length(at.sizes)), is_single) ||
          !(call.options().is_deterministic || eager_has_order));
}

Tensor scatter(const Call& call, const Selection& at, const Tensor& source, const Combination& how = {}) {
  const DType own = call.result().dtype;
  require_any_order(call, at, how.function);

  only_if(!how.averages || is_float(own));
  only_if(own != DType::boolean || how.function == kOverwrite || how.function == ScalarOp::add);
  // Narrow values are combined in a wider copy.
  DType dtype = own;
  if (how.function != kOverwrite && byte_size(own) < 4) dtype = is_float(own) ? DType::f32 : DType::i32;

  const Tensor target = writable(call, dtype);
  const Tensor values = cast(source, dtype);
  if (!how.includes_self) write(call, target, at, identity_like(how.function, values));
  write(call, target, at, values, how.function);
  if (!how.averages) return target;
  const Tensor counts =
      materialize(cast(call.filled({Expr(how.includes_self ? 1 : 0)}), DType::i64), call.result().memory_strides());
  write(call, counts, at, scalar_like(counts, {Expr(1)}), ScalarOp::add);
  return load(target) / cast(maximum(load(counts), 1), dtype);
}

/// `x[:, mask] = value` for one value.
std::optional<Tensor> fill_masked(const Call& call, const std::vector<std::optional<Tensor>>& indices) {
  const std::optional<Tensor>& mask = indices.back();
  if (!mask || mask->dtype() != DType::boolean) return std::nullopt;
  const Tensor x = call.tensor(0);
  only_if(std::ranges::count_if(indices, &std::optional<Tensor>::has_value) == 1 && product(call.type(2).sizes) == 1 &&
          !call.flag(3));
  const Shape& all = call.type(0).sizes;
  const int first = length(indices) - 1;
  only_if(first + mask->rank() <= x.rank());
  Shape sizes(all.begin() + first, all.begin() + first + mask->rank());
  const Tensor chosen = fitted(call, *mask, sizes, false);
  sizes.resize(x.rank() - first, 1);
  return where(reshape(chosen, sizes), reshape(call.tensor(2), {}), x);
}

Tensor index_put(const Call& call) {
  const std::vector<std::optional<Tensor>> indices = call.tensors(1);
  only_if(!indices.empty() && call.type(2).dtype == call.type(0).dtype);
  if (const std::optional<Tensor> filled = fill_masked(call, indices)) return *filled;
  const Selection at = select_by_tensors(call, indices);
  Shape sizes = call.type(2).sizes;
  while (sizes.size() > at.sizes.size() && sizes[0] == 1) sizes.erase(sizes.begin());

  const ScalarOp function = call.flag(3) ? ScalarOp::add : kOverwrite;
  // Eager sorts the indices for a sum. The unsafe form stands for gradients that it adds up atomically.
  require_any_order(call, at, function, call.flag(3) && !call.node().name.starts_with("aten::_unsafe"));
  return scatter(call, at, fitted(call, reshape(call.tensor(2), sizes), at.sizes, true), {function});
}

/// Where the mask is false, an index may be anything.
Tensor add_where_masked(const Call& call) {
  Selection at = select_by_tensors(call, call.tensors(2));
  const Tensor mask = call.as(1, DType::boolean);
  for (Tensor& index : at.indices) index = where(mask, index, 0);
  return scatter(call, at, where(mask, call.tensor(3), 0), {ScalarOp::add});
}

/// Arguments 1 to 3 are (dimension, index, source), of which the source may be larger than the index, or a number.
Tensor scatter_elements(const Call& call, const Combination& how) {
  const Selection at = select_elements(call.type(0).sizes, call.dimension(1, call.type(0).rank()), call.tensor(2));
  if (!call.is_tensor(3)) return scatter(call, at, call.filler(3), how);
  only_if(call.type(3).rank() == length(at.sizes) && call.type(3).dtype == call.result().dtype);
  return scatter(call, at, reindex(call.tensor(3), at.sizes, identity_index(at.sizes)), how);
}

Selection slices_of(const Call& call, bool wraps = false) {
  const Shape& sizes = call.type(0).sizes;
  const int dimension = call.dimension(1, length(sizes));
  const Tensor index = reshape(call.tensor(2), {product(call.type(2).sizes)});
  return select_slices(sizes, dimension, wraps ? wrapped(index, sizes[dimension]) : index);
}

Tensor scatter_slices(const Call& call, const Tensor& source, const Combination& how) {
  const Selection at = slices_of(call);
  only_if(call.type(3).dtype == call.result().dtype && call.type(2).rank() <= 1);
  return scatter(call, at, fitted(call, source, at.sizes, false), how);
}

Tensor index_add(const Call& call) {
  const bool is_scaled = call.argument(4).get<Expr>() == nullptr || call.expr(4) != 1;
  return scatter_slices(call, is_scaled ? call.numeric(3) * call.promoted(4) : call.tensor(3), {ScalarOp::add});
}

Tensor embedding_backward(const Call& call) {
  only_if(!call.flag(4));
  const Tensor index = call.as(1, DType::i64);
  const Selection at = select_slices(call.result().sizes, 0, index);
  require_any_order(call, at, ScalarOp::add, true);
  const Tensor gradient = where(equal(at.indices[0], call.number(3)), 0, call.floating(0));
  const Tensor total = materialize(widened(call.zeros()), call.result().memory_strides());
  write(call, total, at, gradient, ScalarOp::add);
  return total;
}

}  // namespace

void add_scatters(Table& table) {
  const auto add = [&](std::string_view names, std::function<Tensor(const Call&)> build) {
    table.formula(names, std::move(build), Table::Kind::scatter);
  };
  add("index_put _unsafe_index_put _index_put_impl", index_put);
  add("_unsafe_masked_index_put_accumulate", add_where_masked);
  add("scatter.src scatter.value", [](const Call& call) { return scatter_elements(call, {}); });
  add("scatter_add", [](const Call& call) { return scatter_elements(call, {ScalarOp::add}); });
  add("scatter.reduce scatter.value_reduce",
      [](const Call& call) { return scatter_elements(call, named(call.text(4))); });
  add("scatter_reduce.two", [](const Call& call) { return scatter_elements(call, named(call.text(4), call.flag(5))); });
  add("index_copy", [](const Call& call) { return scatter_slices(call, call.tensor(3), {}); });
  add("index_add", index_add);
  add("index_reduce",
      [](const Call& call) { return scatter_slices(call, call.tensor(3), named(call.text(4), call.flag(5))); });
  add("index_fill.int_Scalar index_fill.int_Tensor",
      [](const Call& call) { return scatter(call, slices_of(call, true), call.filler(3)); });
  table.formula("embedding_dense_backward", embedding_backward);
}

}  // namespace ferrite
