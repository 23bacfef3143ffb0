#include <array>

#include "graph/blame.h"
#include "graph/text.h"
#include "support/overloaded.h"
#include "symbolic/text.h"

namespace ferrite {
namespace {

std::string names(const std::vector<Value>& values) {
  return join(values, ", ", [](Value value) { return format("%{}", value); });
}

std::string definitions(const Graph& graph, const std::vector<Value>& values) {
  return join(values, ", ", [&](Value value) { return format("%{}: {}", value, graph.types[value]); });
}

std::string print_node(const Graph& graph, const Node& node) {
  std::string text = node.results.empty() ? "" : definitions(graph, node.results) + " = ";
  text += node.op == Op::map ? to_string(node.function) : to_string(node.op);
  if (node.op != Op::map && node.function != ScalarOp::cast) text += " " + to_string(node.function);
  if (!node.name.empty()) text += " " + quote(node.name);
  if (!node.operands.empty()) text += " " + names(node.operands);
  if (!node.exprs.empty()) text += format(" [{}]", join(node.exprs));
  if (!node.arguments.empty() || node.op == Op::call) text += format(" ({})", join(node.arguments));
  if (node.effect != Effect::none) text += " !" + to_string(node.effect);
  return node.may_alias ? text + " may_alias" : text;
}

std::string print_graph(const Graph& graph, bool with_sources, const std::string& indent) {
  std::string text = format("graph({}) {{\n", definitions(graph, graph.inputs));
  const std::string deeper = indent + "  ";
  const Source* source = nullptr;
  for (const Node& node : graph.nodes) {
    if (with_sources && node.source && node.source.get() != source) {
      source = node.source.get();
      text += format("{}# {}\n", deeper, as_comment(to_string(*source)));
    }
    text += deeper + print_node(graph, node);
    for (const Graph& region : node.regions) text += " " + print_graph(region, with_sources, deeper);
    text += '\n';
  }
  return text + format("{}return{}{}\n{}}}", deeper, graph.outputs.empty() ? "" : " ", names(graph.outputs), indent);
}

}  // namespace

std::string to_string(Op op) {
  constexpr auto kNames = std::to_array<const char*>({"constant",    "iota",   "random", "map",   "reindex",  "overlay",
                                                      "gather",      "reduce", "scan",   "fold",  "contract", "load",
                                                      "materialize", "view",   "matmul", "write", "draw",     "fetch",
                                                      "call",        "invoke", "cond",   "loop",  "repeat"});
  return kNames.at(static_cast<size_t>(op));
}

std::string to_string(Effect effect) {
  return std::to_array<const char*>({"none", "random", "ordered", "mutating"}).at(static_cast<size_t>(effect));
}

std::string to_string(const Argument& argument) {
  return std::visit(Overloaded{[](std::monostate) -> std::string { return "none"; },
                               [](bool flag) -> std::string { return flag ? "true" : "false"; },
                               [](const std::string& text) { return quote(text); },
                               [](OperandRef operand) { return format("${}", operand.position); },
                               [](const Argument::List& items) { return format("[{}]", join(items)); },
                               [](const auto& number) { return to_string(number); }},
                    argument.value);
}

std::string to_string(const Type& type) {
  if (type.kind == Type::Kind::opaque) return "opaque";
  std::string text =
      type.is_tensor() ? format("{}[{}]", type.dtype, join(type.sizes)) : format("int({})", type.integer);
  if (type.in_memory()) text += format("{{{}}}", join(type.memory_strides()));
  return type.device == Device{} ? text : format("{}@{}", text, type.device);
}

std::string to_string(const Graph& graph) { return print_graph(graph, false, "") + '\n'; }

std::string annotated(const Graph& graph) { return print_graph(graph, true, "") + '\n'; }

}  // namespace ferrite
