#include "passes/min_cut.h"

#include <algorithm>

#include "support/ranges.h"

namespace ferrite {

void FlowNetwork::add_edge(int from, int to, int64_t capacity) {
  edges_from_[from].push_back(length(edges_));
  edges_.push_back({to, capacity});
  edges_from_[to].push_back(length(edges_));
  edges_.push_back({from, 0});
}

std::vector<bool> FlowNetwork::cut(int source, int sink) && {
  std::vector<int> distances = distances_to(sink);
  for (; distances[source] >= 0; distances = distances_to(sink)) fill_shortest_paths(source, sink, distances);
  return mapped(distances, [](int distance) { return distance >= 0; });
}

std::vector<int> FlowNetwork::distances_to(int sink) const {
  std::vector<int> distances(edges_from_.size(), -1);
  distances[sink] = 0;
  std::vector<int> queue{sink};
  for (size_t next = 0; next < queue.size(); ++next) {
    const int vertex = queue[next];
    for (int edge : edges_from_[vertex]) {
      const int neighbour = edges_[edge].to;
      if (edges_[edge ^ 1].room == 0 || distances[neighbour] >= 0) continue;
      distances[neighbour] = distances[vertex] + 1;
      queue.push_back(neighbour);
    }
  }
  return distances;
}

// Without recursion, since a path may be as long as the graph.
void FlowNetwork::fill_shortest_paths(int source, int sink, const std::vector<int>& distances) {
  std::vector<int> tried(edges_from_.size());
  std::vector<int> path;
  const auto tip = [&] { return path.empty() ? source : edges_[path.back()].to; };
  const auto room = [&](int edge) { return edges_[edge].room; };
  while (tried[source] < length(edges_from_[source])) {
    const int vertex = tip();
    if (vertex == sink) {
      const auto narrowest = std::ranges::min_element(path, {}, room);
      const int64_t flow = room(*narrowest);
      for (int edge : path) {
        edges_[edge].room -= flow;
        edges_[edge ^ 1].room += flow;
      }
      path.erase(narrowest, path.end());
    } else if (tried[vertex] == length(edges_from_[vertex])) {
      path.pop_back();
      ++tried[tip()];
    } else if (const int edge = edges_from_[vertex][tried[vertex]];
               room(edge) > 0 && distances[edges_[edge].to] == distances[vertex] - 1) {
      path.push_back(edge);
    } else {
      ++tried[vertex];
    }
  }
}

}  // namespace ferrite
