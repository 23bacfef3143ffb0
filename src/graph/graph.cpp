#include "graph/graph.h"

#include "support/error.h"
#include "support/ranges.h"

namespace ferrite {

const Shape& Type::memory_strides() const {
  if (!strides) fail("the value is not in memory");
  return *strides;
}

Value Graph::add_input(Type type) {
  inputs.push_back(length(types));
  types.push_back(std::move(type));
  producers.push_back(kInput);
  return inputs.back();
}

const Node& Graph::append(Node node, std::vector<Type> result_types) {
  node.results.clear();
  for (Type& type : result_types) {
    node.results.push_back(length(types));
    types.push_back(std::move(type));
    producers.push_back(length(nodes));
  }
  return nodes.emplace_back(std::move(node));
}

Value Graph::append(Node node, Type result_type) {
  std::vector<Type> result_types;
  result_types.push_back(std::move(result_type));
  return append(std::move(node), std::move(result_types)).result();
}

}  // namespace ferrite
