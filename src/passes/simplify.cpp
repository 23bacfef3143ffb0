#include "passes/simplify.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include "graph/aliases.h"
#include "graph/indexing.h"
#include "passes/rewrite.h"
#include "symbolic/bounds.h"

namespace ferrite {
namespace {

const Node* producer(const Tensor& x, Op op) { return x.builder().graph.producer(x.value(), op); }

Tensor operand(const Tensor& x, const Node& node, int k = 0) { return {x.builder(), node.operands[k]}; }

Tensor simplified_reindex(const Tensor& x, const Shape& sizes, const Index& coordinates) {
  if (x.sizes() == sizes && coordinates == identity_index(sizes)) return x;
  if (const Node* inner = producer(x, Op::reindex)) {
    return simplified_reindex(operand(x, *inner), sizes, substitute(inner->exprs, coordinates));
  }
  if (const Node* inner = producer(x, Op::constant)) return x.derive(*inner, x.dtype(), sizes);
  if (const Node* inner = producer(x, Op::iota)) {
    return iota(x.builder(), x.device(), sizes, substitute(inner->exprs[0], coordinates));
  }
  return reindex(x, sizes, coordinates);
}

Tensor simplified_overlay(const Tensor& x, Indexing indexing, const Tensor& elsewhere) {
  std::erase_if(indexing.guards, provably_nonnegative);
  if (indexing.guards.empty()) return simplified_reindex(x, indexing.domain, indexing.coordinates);
  const auto never_holds = [](const Expr& guard) { return provably_nonnegative(-guard - 1); };
  if (std::ranges::any_of(indexing.guards, never_holds)) return elsewhere;
  return overlay(x, std::move(indexing.coordinates), indexing.guards, elsewhere);
}

Tensor simplified_cast(const Tensor& x, DType dtype) {
  const Node* inner = producer(x, Op::map);
  if (inner == nullptr || inner->function != ScalarOp::cast) return cast(x, dtype);
  const Tensor original = operand(x, *inner);
  // An integer wraps around when it is narrowed, and a float of the same value need not.
  const bool changes_rule = is_float(x.dtype()) && !is_float(original.dtype()) && !is_float(dtype);
  return cast(holds_exactly(x.dtype(), original.dtype()) && !changes_rule ? original : x, dtype);
}

std::optional<double> real_constant(const Tensor& x) {
  const Node* node = producer(x, Op::constant);
  const double* value = node != nullptr ? node->arguments[0].get<double>() : nullptr;
  return value != nullptr ? std::optional(*value) : std::nullopt;
}

bool has_exact_reciprocal(double value) {
  constexpr int kNormalExponents = 100;
  int exponent = 0;
  return std::frexp(value, &exponent) == 0.5 && std::abs(exponent) < kNormalExponents;
}

std::optional<Tensor> simplified_product(ScalarOp function, const Tensor& a, const Tensor& b) {
  const std::optional<double> factor = real_constant(b);
  if (factor == 1) return a;
  if (function == ScalarOp::mul) return real_constant(a) == 1 ? std::optional(b) : std::nullopt;
  if (!factor || !has_exact_reciprocal(*factor)) return std::nullopt;
  return map(ScalarOp::mul, {a, constant(a.builder(), a.type(), {1 / *factor})});
}

class Simplifier {
 public:
  explicit Simplifier(const Graph& graph) : graph_(&graph), aliases_(graph), rewriter_(graph) {}

  Graph run() {
    return rewriter_.run([&](const Node& node) {
      if (node.op == Op::write && changes_nothing(node)) return;
      if (const std::optional<Tensor> simpler = simplified(node)) {
        rewriter_.replace(node.result(), *simpler);
      } else {
        rewriter_.copy(node);
      }
      if (node.op == Op::load) loaded_.emplace(rewriter_[node.result()].value(), &node);
    });
  }

 private:
  std::optional<Tensor> simplified(const Node& node) {
    const auto at = [&](int k) { return rewriter_[node.operands[k]]; };
    switch (node.op) {
      case Op::reindex:
        return simplified_reindex(at(0), graph_->types[node.result()].sizes, node.exprs);
      case Op::overlay:
        return simplified_overlay(at(0), indexing_of(*graph_, node), at(1));
      case Op::materialize:
        return existing_memory(at(0), node.result());
      case Op::map:
        if (node.function == ScalarOp::cast) return simplified_cast(at(0), graph_->types[node.result()].dtype);
        if (node.function != ScalarOp::mul && node.function != ScalarOp::div) return std::nullopt;
        return simplified_product(node.function, at(0), at(1));
      default:
        return std::nullopt;
    }
  }

  /// Elements of memory as they were at an old `load`.
  struct Loaded {
    const Node* load;
    Region region;
    Expr offset;  // over the coordinates of the value
  };

  [[nodiscard]] std::optional<Loaded> as_loaded(const Tensor& x) const {
    const Node* moved = producer(x, Op::reindex);
    const auto found = loaded_.find(moved != nullptr ? moved->operands[0] : x.value());
    if (found == loaded_.end()) return std::nullopt;
    const Region region = region_of(*graph_, found->second->operands[0]);
    return Loaded{found->second, region, region.offset_of(moved != nullptr ? moved->exprs : identity_index(x.sizes()))};
  }

  /// Whether `write` puts elements back where they were loaded from, and are still.
  bool changes_nothing(const Node& write) {
    const std::optional<Loaded> source = as_loaded(rewriter_[write.operands[1]]);
    if (!source || write.function != ScalarOp::cast || write.operands.size() > 2) return false;
    const Region target = region_of(*graph_, write.operands[0]);
    const int next_write = aliases_.next_write(target.buffer, graph_->producers[source->load->result()]);
    return source->region.buffer == target.buffer && source->offset == target.offset_of(write.exprs) &&
           &graph_->nodes[next_write] == &write;
  }

  /// A view that can stand for the old graph's buffer `copy`, which holds `x`.
  std::optional<Tensor> existing_memory(const Tensor& x, Value copy) {
    const Type& type = graph_->types[copy];
    const std::optional<Loaded> source = as_loaded(x);
    if (!source) return std::nullopt;
    const Value memory = source->load->operands[0];
    // A copy of an input may be there to align it, and one of PyTorch's views to give it a storage offset of zero.
    const Node* maker = graph_->producer(source->region.buffer);
    if (maker == nullptr || maker->may_alias || aliases_.is_written(memory) || aliases_.is_written(copy) ||
        aliases_.is_returned(copy) || source->offset != dot(identity_index(type.sizes), type.memory_strides())) {
      return std::nullopt;
    }
    return view(rewriter_[memory], type.sizes, type.memory_strides(), 0);
  }

  const Graph* graph_;
  Aliases aliases_;
  Rewriter rewriter_;
  std::map<Value, const Node*> loaded_;  // from a load in the new graph to the old one
};

}  // namespace

Graph simplify(const Graph& graph) { return Simplifier(graph).run(); }

}  // namespace ferrite
