#include "lowering/positions.h"
#include "lowering/table.h"
#include "support/ranges.h"
#include "symbolic/division.h"

namespace ferrite {
namespace {

/// A kernel evaluates every piece for each element, so the library is faster for long lists.
constexpr size_t kMostPieces = 8;

/// `base`, with `piece` at every `step`th position from `start` on.
Tensor place(const Tensor& piece, int dimension, const Expr& start, const Expr& step, const Tensor& base) {
  Index coordinates = identity_index(base.sizes());
  const Expr along = coordinates[dimension] - start;
  coordinates[dimension] = along / step;
  const std::vector<Expr> guards{along, piece.size(dimension) * step - along - 1, -(along % step)};
  return overlay(cast(piece, base.dtype()), std::move(coordinates), guards, base);
}

Tensor with_unit_dimension(const Tensor& x, int dimension) {
  Shape sizes = x.sizes();
  sizes.insert(sizes.begin() + dimension, 1);
  return reshape(x, sizes);
}

Tensor zeros(const Call& call) { return constant(call.builder(), call.result(), {Expr(0)}); }

Tensor join_pieces(const Call& call, bool adds_dimension) {
  const int dimension = call.dimension(1, call.result().rank());
  const std::vector<std::optional<Tensor>> pieces = call.tensors(0);
  only_if(pieces.size() <= kMostPieces);
  Tensor joined = zeros(call);
  Expr start;
  for (const std::optional<Tensor>& given : pieces) {
    if (!given) throw Unsupported{};
    const Tensor piece = adds_dimension ? with_unit_dimension(*given, dimension) : *given;
    joined = place(piece, dimension, start, 1, joined);
    start = start + piece.size(dimension);
  }
  return joined;
}

Tensor pad(const Call& call) {
  const Tensor x = call.tensor(0);
  const std::vector<Expr> amounts = call.exprs(1);
  Index coordinates = identity_index(call.result().sizes);
  std::vector<Expr> guards;
  for (int k = 0, d = x.rank() - 1; k < length(amounts); k += 2, --d) {
    coordinates.at(d) = coordinates[d] - amounts[k];
    guards.insert(guards.end(), {coordinates[d], x.size(d) - coordinates[d] - 1});
  }
  return overlay(x, std::move(coordinates), guards, broadcast(call.filler(2), call.result().sizes));
}

/// The scatters and the gradients of slice and select agree on the arguments from 2 on.
Tensor into_slice(const Call& call, const Tensor& base, int piece) {
  const int dimension = call.dimension(2, base.rank());
  const Expr start = slice_start(call, 3, base.size(dimension));
  return place(call.tensor(piece), dimension, start, call.integer(5), base);
}

Tensor into_position(const Call& call, const Tensor& base, int piece) {
  const int dimension = call.dimension(2, base.rank());
  const Expr position = from_front(call.expr(3), base.size(dimension));
  return place(with_unit_dimension(call.tensor(piece), dimension), dimension, position, 1, base);
}

}  // namespace

void add_joins(Table& table) {
  table.formula("cat", [](const Call& call) { return join_pieces(call, false); });
  table.formula("stack", [](const Call& call) { return join_pieces(call, true); });
  table.formula("constant_pad_nd", pad);
  table.formula("slice_scatter", [](const Call& call) { return into_slice(call, call.tensor(0), 1); });
  table.formula("slice_backward", [](const Call& call) { return into_slice(call, zeros(call), 0); });
  table.formula("select_scatter", [](const Call& call) { return into_position(call, call.tensor(0), 1); });
  table.formula("select_backward", [](const Call& call) { return into_position(call, zeros(call), 0); });
}

}  // namespace ferrite
