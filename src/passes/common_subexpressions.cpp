#include "passes/common_subexpressions.h"

#include <bit>
#include <map>

#include "graph/aliases.h"
#include "passes/rewrite.h"

namespace ferrite {
namespace {

struct Key {
  std::vector<Value> operands;
  Op op;
  ScalarOp function;
  DType dtype;
  Expr constant;
  std::vector<Expr> exprs;
  Shape sizes;
  std::optional<Shape> strides;
  Device device;
  std::string name;

  auto operator<=>(const Key&) const = default;
};

/// A float counts by its bits, which tell -0 from 0 and make NaN equal itself.
Expr constant_of(const Node& node) {
  if (node.op != Op::constant) return 0;
  const auto* real = node.arguments[0].get<double>();
  return real != nullptr ? Expr(std::bit_cast<int64_t>(*real)) : std::get<Expr>(node.arguments[0].value);
}

bool can_be_shared(const Node& node, const Aliases& aliases) {
  if (node.op == Op::load) return !aliases.is_written(node.operands[0]);
  if (node.op == Op::materialize || node.op == Op::view) {
    return !aliases.is_written(node.result()) && !aliases.is_returned(node.result());
  }
  return node.is_pure();
}

}  // namespace

Graph eliminate_common_subexpressions(const Graph& graph) {
  const Aliases aliases(graph);
  Rewriter rewriter(graph);
  std::map<Key, Tensor> seen;
  return rewriter.run([&](const Node& old) {
    if (!can_be_shared(old, aliases)) {
      rewriter.copy(old);
      return;
    }
    const Type& type = graph.types[old.result()];
    Key key{rewriter.translated(old).operands,
            old.op,
            old.function,
            type.dtype,
            constant_of(old),
            old.exprs,
            type.sizes,
            type.strides,
            type.device,
            old.name};
    if (const auto found = seen.find(key); found != seen.end()) {
      rewriter.replace(old.result(), found->second);
      return;
    }
    rewriter.copy(old);
    seen.emplace(std::move(key), rewriter[old.result()]);
  });
}

}  // namespace ferrite
