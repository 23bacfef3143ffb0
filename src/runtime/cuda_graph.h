#pragma once
#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/cuda_driver.h"

namespace ferrite {

struct DeviceCopy {
  int64_t to;
  int64_t from;
  int64_t bytes;
};

/// A CUDA graph, ready to launch. A change to a node leaves earlier launches as they were.
class CudaGraph {
 public:
  using Node = void*;

  /// Takes over the driver's `graph`.
  CudaGraph(void* graph, int device);

  void launch(void* stream) const;
  void change(Node node, const GridLaunch& launch);
  void change(Node node, const DeviceCopy& copy);

 private:
  using Handle = std::unique_ptr<void, void (*)(void*)>;

  void* context_;
  Handle graph_;  // which owns the nodes
  Handle instance_;
};

/// While it lives, the work that is given to `stream` goes into a graph.
class GraphCapture {
 public:
  GraphCapture(void* stream, int device);
  GraphCapture(const GraphCapture&) = delete;
  GraphCapture(GraphCapture&&) = delete;
  GraphCapture& operator=(const GraphCapture&) = delete;
  GraphCapture& operator=(GraphCapture&&) = delete;
  ~GraphCapture();

  CudaGraph::Node add(const GridLaunch& launch);
  CudaGraph::Node add(const DeviceCopy& copy);

  /// The nodes that the next work will wait for.
  [[nodiscard]] std::vector<CudaGraph::Node> tips() const;
  void set_tips(const std::vector<CudaGraph::Node>& nodes);

  CudaGraph finish();

 private:
  const CudaDriver* driver_;
  void* stream_;
  int device_;
  CudaDriver::ContextScope scope_;
  bool is_open_ = true;
};

bool is_being_captured(void* stream);

}  // namespace ferrite
