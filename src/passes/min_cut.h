#pragma once
#include <cstdint>
#include <vector>

namespace ferrite {

/// A directed graph with capacities, whose minimum cut is found by Dinic's method.
class FlowNetwork {
 public:
  static constexpr int64_t kUncuttable = int64_t{1} << 62;

  explicit FlowNetwork(int vertices) : edges_from_(vertices) {}

  void add_edge(int from, int to, int64_t capacity);

  /// Says which vertices lie on the side of `sink`. Of all minimum cuts, it is the one that leaves the fewest there.
  /// Each path from `source` to `sink` must have an edge that can be cut.
  std::vector<bool> cut(int source, int sink) &&;

 private:
  /// Edges `2k` and `2k + 1` are each other's reverse.
  struct Edge {
    int to;
    int64_t room;
  };

  /// The number of edges with room that lead from each vertex to `sink`, or -1.
  [[nodiscard]] std::vector<int> distances_to(int sink) const;
  void fill_shortest_paths(int source, int sink, const std::vector<int>& distances);

  std::vector<Edge> edges_;
  std::vector<std::vector<int>> edges_from_;
};

}  // namespace ferrite
