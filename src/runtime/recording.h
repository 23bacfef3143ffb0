#pragma once
#include <any>
#include <memory>
#include <vector>

#include "runtime/cuda_graph.h"
#include "runtime/run.h"
#include "runtime/stretch.h"

namespace ferrite {

/// One call's way through a stretch, whose prologue has run.
struct Passage {
  const Stretch* stretch;
  Run* run;
  ReplayHost* host;
  const std::vector<std::any>* blueprints;  // of the kept results
  std::vector<Extent> ports;
};

/// By port: whether the library gets a copy in scratch memory, so that the original may move.
using Staging = std::vector<bool>;

/// Whether a library chooses the same kernel for a copy as for the original.
bool can_stage(const Extent& port);

/// What must be equal for one recording to serve two passages of equal sizes.
std::vector<int64_t> address_key(const Passage& passage, const Staging& staging);

/// The body of a stretch as a CUDA graph.
class Recording {
 public:
  /// Launches nothing. Throws an Error if the body cannot be recorded.
  Recording(const Passage& passage, Staging staging);

  [[nodiscard]] bool serves(const Passage& passage) const;

  /// Gives the nodes this passage's arguments, and launches. False if the recording has become useless.
  bool replay(const Passage& passage);

 private:
  class Recorder;

  struct LaunchSite {
    const Stretch::Step* step;
    std::vector<int64_t> inputs;
    std::vector<CudaGraph::Node> nodes;
  };

  struct CopySite {
    int port;
    bool is_outward;
    DeviceCopy copy;
    CudaGraph::Node node;
  };

  void update(const Passage& passage);

  Staging staging_;
  std::vector<int64_t> key_;
  std::vector<LaunchSite> launches_;
  std::vector<CopySite> copies_;
  std::vector<int64_t> scratch_addresses_;
  Scratch scratch_;
  std::unique_ptr<CudaGraph> graph_;
};

/// Runs the body with plain launches.
void perform_body(const Passage& passage);

}  // namespace ferrite
