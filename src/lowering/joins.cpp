#include "graph/indexing.h"
#include "lowering/parts.h"
#include "lowering/table.h"
#include "support/ranges.h"

namespace ferrite {
namespace {

/// A kernel evaluates every piece for each element, so the library is faster for long lists.
constexpr size_t kMostPieces = 8;

Tensor join_pieces(const Call& call, bool adds_dimension) {
  Slice next{call.dimension(1, call.result().rank()), 0, 1, adds_dimension};
  const auto& pieces = std::get<Argument::List>(call.argument(0).value);
  only_if(pieces.size() <= kMostPieces);
  Tensor joined = call.zeros();
  for (const Argument& given : pieces) {
    if (element_count(call.environment().aten().types[call.aten_value(given)]) == 0) continue;
    const Tensor piece = call.tensor(given);
    only_if(piece.rank() + (adds_dimension ? 1 : 0) == joined.rank());
    joined = next.placed(piece, joined);
    next.start = next.start + (adds_dimension ? 1 : piece.size(next.dimension));
  }
  return joined;
}

}  // namespace

void add_joins(Table& table) {
  table.formula("cat prims::cat", [](const Call& call) { return join_pieces(call, false); });
  table.formula("stack", [](const Call& call) { return join_pieces(call, true); });
}

}  // namespace ferrite
