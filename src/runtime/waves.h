#pragma once
#include <optional>
#include <set>
#include <vector>

#include "runtime/cuda_graph.h"
#include "runtime/host.h"

namespace ferrite {

struct Touch {
  Extent memory;
  bool is_written;
};

/// Orders the work of a capture. Neighbours that share no written memory form a wave, and run side by side.
class Waves {
 public:
  explicit Waves(GraphCapture& capture) : capture_(&capture) {}

  /// Comes before each piece of work, with all memory that it uses. Without that, it runs alone.
  void announce(const std::optional<std::vector<Touch>>& touches);

 private:
  [[nodiscard]] bool has_room_for(const std::vector<Touch>& touches) const;

  GraphCapture* capture_;
  std::set<CudaGraph::Node> earlier_;
  std::set<CudaGraph::Node> current_;
  std::vector<Touch> touched_;
  int room_ = 0;
};

}  // namespace ferrite
