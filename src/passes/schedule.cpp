#include "passes/schedule.h"

#include <algorithm>

#include "graph/blame.h"
#include "graph/indexing.h"
#include "graph/text.h"
#include "support/ranges.h"
#include "symbolic/text.h"

namespace ferrite {

std::vector<Value> values_used(const Graph& graph, const Step& step) {
  if (const int* node = std::get_if<int>(&step)) {
    return mapped(graph.nodes[*node].operands, [&](Value operand) { return holder_of(graph, operand); });
  }
  std::vector<Value> used;
  std::vector<Value> made;
  for (const Stage& stage : std::get<Group>(step).stages) {
    for (const Access& load : stage.loads) used.push_back(load.buffer);
    used.insert(used.end(), stage.integers.begin(), stage.integers.end());
    (graph.nodes[stage.node].op == Op::write ? used : made).push_back(stage.store.buffer);
  }
  std::ranges::sort(used);
  used.erase(std::ranges::unique(used).begin(), used.end());
  std::erase_if(used, [&](Value value) { return contains(made, value); });
  return used;
}

std::vector<Value> values_made(const Graph& graph, const Step& step) {
  if (const int* node = std::get_if<int>(&step)) return graph.nodes[*node].results;
  std::vector<Value> made;
  for (const Stage& stage : std::get<Group>(step).stages) {
    if (stage.is_stored && graph.nodes[stage.node].op != Op::write) made.push_back(stage.store.buffer);
  }
  return made;
}

bool writes_in_place(const Graph& graph, const Group& group) {
  return std::ranges::any_of(group.stages, [&](const Stage& stage) { return graph.nodes[stage.node].op == Op::write; });
}

bool holds_parts(const Graph& graph, Value buffer) {
  const Node* store = graph.producer(buffer, Op::materialize);
  return store != nullptr && graph.producer(store->operands[0], Op::fold) != nullptr;
}

bool is_batched_with_next(const Step& step) {
  const auto* group = std::get_if<Group>(&step);
  return group != nullptr && group->is_batched_with_next;
}

std::string describe(const Graph& graph, const Schedule& schedule) {
  const auto origin = [](const Node& node) { return node.source ? "  # " + as_comment(to_string(*node.source)) : ""; };
  std::string text;
  for (const Step& step : schedule) {
    if (const int* at = std::get_if<int>(&step)) {
      const Node& node = graph.nodes[*at];
      text += format("{}{}\n", node.op == Op::call ? node.name : to_string(node.op), origin(node));
      continue;
    }
    const auto& group = std::get<Group>(step);
    text += format("kernel [{}]{}{}{}\n", group.rows, group.columns ? format(" x [{}]", *group.columns) : "",
                   group.parts > 0 ? format(" in {} parts", group.parts) : "",
                   group.is_batched_with_next ? ", batched with the next" : "");
    for (const Stage& stage : group.stages) {
      text += format("  {} %{}{}\n", stage.is_stored ? "store" : "keep", stage.store.buffer,
                     origin(graph.nodes[stage.node]));
    }
  }
  return text;
}

}  // namespace ferrite
