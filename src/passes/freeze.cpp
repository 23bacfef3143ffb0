#include "passes/freeze.h"

#include <algorithm>

#include "graph/aliases.h"
#include "passes/dead_code.h"
#include "passes/rewrite.h"
#include "support/ranges.h"
#include "types/builtins.h"

namespace ferrite {
namespace {

bool is_static(const Type& type) {
  const auto all_constant = [](const Shape& shape) { return std::ranges::all_of(shape, &Expr::is_constant); };
  return type.is_tensor() && type.device == Device{} && all_constant(type.sizes) &&
         all_constant(type.strides.value_or(Shape()));
}

bool has_symbols(const Node& node) {
  bool found = std::ranges::any_of(node.arguments, [](const Argument& given) {
    return given.get<Expr>() != nullptr && !given.get<Expr>()->is_constant();
  });
  for (const Expr& expr : node.exprs)
    for_each_atom(expr, [&](const Atom& atom) { found = found || (atom.is_symbol() && !atom.is_index()); });
  return found;
}

/// Takes the host's record and then `sources`, and computes `kept`, which it also hands to the record.
Graph computing_region(const Graph& graph, const std::vector<Value>& sources, const std::vector<Value>& kept) {
  Rewriter rewriter(graph, Rewriter::Inputs::none);
  Builder& builder = rewriter.builder();
  std::vector<Value> handed{builder.graph.add_input(Type::opaque())};
  for (const Value source : sources) rewriter.replace(source, {builder, builder.graph.add_input(graph.types[source])});
  for (const Node* node : rewriter.missing_for(kept)) rewriter.copy(*node);
  builder.graph.outputs = mapped(kept, [&](Value value) { return rewriter[value].value(); });
  handed.insert(handed.end(), builder.graph.outputs.begin(), builder.graph.outputs.end());
  builder.call(builtin::kKeepFolded, handed, {}, {}, Effect::ordered);
  return std::move(builder.graph);
}

/// The same interface, which takes the results from the record.
Graph recalling_region(const Graph& graph, const std::vector<Value>& sources, const std::vector<Type>& results) {
  Builder builder;
  const Value record = builder.graph.add_input(Type::opaque());
  for (const Value source : sources) builder.graph.add_input(graph.types[source]);
  builder.graph.outputs = builder.call(builtin::kRecallFolded, {record}, {}, results);
  return std::move(builder.graph);
}

}  // namespace

std::vector<bool> find_frozen(const Graph& graph, const std::vector<int>& frozen) {
  std::vector<bool> is_frozen(graph.types.size());
  if (frozen.empty()) return is_frozen;
  const Aliases aliases(graph);
  const auto may_be = [&](Value value) { return is_static(graph.types[value]) && !aliases.is_written(value); };
  for (const int position : frozen) is_frozen[graph.inputs.at(position)] = may_be(graph.inputs[position]);
  for (const Node& node : graph.nodes) {
    if (node.op > Op::matmul || node.op == Op::random || has_symbols(node)) continue;
    // A result is the caller's for good.
    is_frozen[node.result()] = may_be(node.result()) && (node.op == Op::view || !aliases.is_returned(node.result())) &&
                               std::ranges::all_of(node.operands, [&](Value operand) { return is_frozen[operand]; });
  }
  return is_frozen;
}

Graph fold_frozen(const Graph& graph, const std::vector<int>& frozen) {
  const std::vector<bool> is_frozen = find_frozen(graph, frozen);
  const auto is_folded = [&](const Node& node) {
    return (node.op == Op::materialize || node.op == Op::matmul) && is_frozen[node.result()];
  };
  // Those that only other folded buffers need are not kept.
  std::vector<bool> is_needed(graph.types.size());
  for (const Value output : graph.outputs) is_needed[output] = true;
  std::vector<Value> kept;
  for (int at = length(graph.nodes) - 1; at >= 0; --at) {
    const Node& node = graph.nodes[at];
    if (!node.has_effect() && std::ranges::none_of(node.results, [&](Value value) { return is_needed[value]; }))
      continue;
    if (is_folded(node)) {
      kept.push_back(node.result());
    } else {
      for (const Value operand : node.operands) is_needed[operand] = true;
    }
  }
  if (kept.empty()) return graph;
  std::vector<Value> sources = graph.inputs;
  std::erase_if(sources, [&](Value input) { return !is_frozen[input]; });
  const std::vector<Type> results = mapped(kept, [&](Value value) { return graph.types[value]; });

  Rewriter rewriter(graph);
  Builder& builder = rewriter.builder();
  const std::vector<Value> given = mapped(sources, [&](Value source) { return rewriter[source].value(); });
  Node choice{.op = Op::cond,
              .operands = builder.call(builtin::kFindFolded, given, {}, {Type::opaque(), Type::opaque()}),
              .regions = {recalling_region(graph, sources, results), computing_region(graph, sources, kept)}};
  choice.operands.insert(choice.operands.end(), given.begin(), given.end());
  const std::vector<Value> folded = builder.graph.append(std::move(choice), results).results;
  for (int k = 0; k < length(kept); ++k) rewriter.replace(kept[k], {builder, folded[k]});
  return eliminate_dead_code(rewriter.run([&](const Node& node) {
    if (!is_folded(node) || !rewriter.has(node.result())) rewriter.copy(node);
  }));
}

}  // namespace ferrite
