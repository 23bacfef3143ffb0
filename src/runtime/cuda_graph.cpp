#include "runtime/cuda_graph.h"

#include <array>
#include <span>

namespace ferrite {
namespace {

/// CUDA_KERNEL_NODE_PARAMS_v2.
struct KernelNode {
  void* function;
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  void** parameters;
  std::array<void*, 3> unused{};
};

/// CUDA_MEMCPY3D_v2, for one row in device memory.
struct CopyNode {
  struct End {
    std::array<size_t, 4> position{};
    int memory_type = 2;
    void* host = nullptr;
    int64_t device;
    std::array<void*, 2> unused{};
    size_t pitch = 0;
    size_t rows = 0;
  };
  End from;
  End to;
  int64_t bytes;
  size_t rows = 1;
  size_t layers = 1;
};

/// The garbage collector may get here during the user's capture. Errors are ignored: the driver may have shut down.
void destroy(const char* function, void* handle) {
  const CudaDriver::RelaxedCapture relaxed(CudaDriver::get());
  CudaDriver::get().function<void*>(function)(handle);
}

void destroy_graph(void* graph) { destroy("cuGraphDestroy", graph); }
void destroy_instance(void* instance) { destroy("cuGraphExecDestroy", instance); }

}  // namespace

CudaGraph::CudaGraph(void* graph, int device)
    : context_(CudaDriver::get().primary_context(device)),
      graph_(graph, destroy_graph),
      instance_(nullptr, destroy_instance) {
  void* instance = nullptr;
  CudaDriver::get().call("cuGraphInstantiateWithFlags", &instance, graph, uint64_t{0});
  instance_.reset(instance);
}

void CudaGraph::launch(void* stream) const {
  static const auto kLaunch = CudaDriver::get().bind<void*, void*>("cuGraphLaunch");
  const CudaDriver::ContextScope scope(CudaDriver::get(), context_);
  kLaunch(instance_.get(), stream);
}

void CudaGraph::change(Node node, const GridLaunch& launch) {
  static const auto kChange =
      CudaDriver::get().bind<void*, void*, const KernelNode*>("cuGraphExecKernelNodeSetParams_v2");
  const KernelNode changed{.function = launch.function,
                           .grid = launch.blocks,
                           .block = {launch.threads, 1, 1},
                           .shared_bytes = launch.shared_bytes,
                           .parameters = launch.parameters};
  const CudaDriver::ContextScope scope(CudaDriver::get(), context_);
  kChange(instance_.get(), node, &changed);
}

void CudaGraph::change(Node node, const DeviceCopy& copy) {
  static const auto kChange =
      CudaDriver::get().bind<void*, void*, const CopyNode*, void*>("cuGraphExecMemcpyNodeSetParams");
  const CopyNode changed{.from = {.device = copy.from}, .to = {.device = copy.to}, .bytes = copy.bytes};
  const CudaDriver::ContextScope scope(CudaDriver::get(), context_);
  kChange(instance_.get(), node, &changed, context_);
}

GraphCapture::GraphCapture(void* stream, int device)
    : driver_(&CudaDriver::get()),
      stream_(stream),
      device_(device),
      scope_(*driver_, driver_->primary_context(device)) {
  driver_->call("cuStreamBeginCapture_v2", stream, CudaDriver::kRelaxedCapture);
}

GraphCapture::~GraphCapture() {
  void* graph = nullptr;
  if (is_open_) driver_->function<void*, void**>("cuStreamEndCapture")(stream_, &graph);
  if (graph != nullptr) destroy_graph(graph);
}

CudaGraph::Node GraphCapture::add(const GridLaunch& launch) {
  launch.start(stream_);
  return tips().at(0);
}

CudaGraph::Node GraphCapture::add(const DeviceCopy& copy) {
  driver_->call("cuMemcpyDtoDAsync_v2", copy.to, copy.from, copy.bytes, stream_);
  return tips().at(0);
}

std::vector<CudaGraph::Node> GraphCapture::tips() const {
  static const auto kGetInfo =
      driver_->bind<void*, int*, uint64_t*, void**, const CudaGraph::Node**, const void**, size_t*>(
          "cuStreamGetCaptureInfo_v3");
  constexpr int kActive = 1;
  int status = 0;
  const CudaGraph::Node* first = nullptr;
  const void* edges = nullptr;
  size_t count = 0;
  kGetInfo(stream_, &status, nullptr, nullptr, &first, &edges, &count);
  check(status == kActive, "a call did what a CUDA graph cannot");
  const std::span nodes(first, count);
  return {nodes.begin(), nodes.end()};
}

void GraphCapture::set_tips(const std::vector<CudaGraph::Node>& nodes) {
  constexpr unsigned kReplace = 1;
  if (nodes != tips())
    driver_->call("cuStreamUpdateCaptureDependencies", stream_, nodes.data(), nodes.size(), kReplace);
}

CudaGraph GraphCapture::finish() {
  is_open_ = false;
  void* graph = nullptr;
  driver_->call("cuStreamEndCapture", stream_, &graph);
  return {graph, device_};
}

bool is_being_captured(void* stream) {
  static auto* const ask = CudaDriver::get().function<void*, int*>("cuStreamIsCapturing");
  int status = 0;
  // The default stream cannot be captured, and asking about it needs a context.
  return stream != nullptr && (ask(stream, &status) != 0 || status != 0);
}

}  // namespace ferrite
