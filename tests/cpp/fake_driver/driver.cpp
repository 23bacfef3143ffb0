#include "driver.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <ranges>
#include <set>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace ferrite::fake {
namespace {

struct Node {
  std::function<void()> work;
  std::vector<Node*> waits_for;
};

struct Graph {
  std::deque<Node> nodes;
  std::vector<Node*> tips;
};

struct Function {
  bool is_batched;
};

struct LaunchConfiguration {
  std::array<unsigned, 7> shape;
  void* stream;
};

struct KernelNode {
  const Function* function;
  std::array<unsigned, 7> shape;
  void** parameters;
};

/// By stream.
std::map<void*, std::unique_ptr<Graph>>& captures() {
  static std::map<void*, std::unique_ptr<Graph>> all;
  return all;
}

std::function<void()> kernel(const Function& function, void** parameters) {
  using Words = std::array<int64_t, 5>;
  std::vector<Words> launches(1);
  const auto* table = static_cast<const int64_t*>(parameters[0]);
  if (function.is_batched) launches.resize(table[0]);
  for (size_t k = 0; k < launches.size(); ++k) {
    for (size_t word = 0; word < Words().size(); ++word) {
      launches[k].at(word) = function.is_batched ? table[2 + (k * (Words().size() + 1)) + word]
                                                 : *static_cast<const int64_t*>(parameters[word]);
    }
  }
  return [launches] {
    const auto at = [](int64_t address) { return std::bit_cast<uint64_t*>(address); };
    for (const auto& [out, a, b, count, scalar] : launches) {
      for (int64_t i = 0; i < count; ++i) at(out)[i] = mix(at(a)[i], at(b)[i], scalar);
    }
  };
}

std::function<void()> copy(int64_t to, int64_t from, int64_t bytes) {
  return [=] { std::memcpy(std::bit_cast<void*>(to), std::bit_cast<void*>(from), bytes); };
}

int change(Node& node, std::function<void()> work) {
  node.work = std::move(work);
  ++counts().changed_nodes;
  return 0;
}

}  // namespace

void enqueue(void* stream, std::function<void()> work) {
  const auto found = captures().find(stream);
  if (found == captures().end()) {
    work();
    return;
  }
  Graph& graph = *found->second;
  graph.tips = {&graph.nodes.emplace_back(Node{std::move(work), graph.tips})};
}

Counts& counts() {
  static Counts all;
  return all;
}

// NOLINTBEGIN(readability-identifier-naming): the driver's names
extern "C" {

int cuInit() { return 0; }
int cuDeviceGet() { return 0; }
int cuDeviceGetAttribute() { return 0; }
int cuDevicePrimaryCtxRetain() { return 0; }
int cuCtxGetCurrent() { return 0; }
int cuCtxPushCurrent_v2() { return 0; }
int cuCtxPopCurrent_v2() { return 0; }
int cuGetErrorString() { return 0; }
int cuThreadExchangeStreamCaptureMode() { return 0; }

int cuModuleLoadData(const Function** module, const char* code) {
  static const std::array<Function, 2> kFunctions{{{false}, {true}}};
  *module = &kFunctions.at(std::string_view(code) == "batched" ? 1 : 0);
  return 0;
}

int cuModuleGetFunction(const Function** function, const Function* module) {
  *function = module;
  return 0;
}

int cuLaunchKernelEx(const LaunchConfiguration* configuration, const Function* function, void** parameters) {
  enqueue(configuration->stream, kernel(*function, parameters));
  return 0;
}

int cuMemcpyDtoDAsync_v2(int64_t to, int64_t from, int64_t bytes, void* stream) {
  enqueue(stream, copy(to, from, bytes));
  return 0;
}

int cuStreamBeginCapture_v2(void* stream) {
  return captures().emplace(stream, std::make_unique<Graph>()).second ? 0 : 1;
}

int cuStreamGetCaptureInfo_v3(void* stream, int* status, void* /*id*/, void* /*graph*/, Node*** tips, void* /*edges*/,
                              size_t* count) {
  *status = 1;
  *tips = captures().at(stream)->tips.data();
  *count = captures().at(stream)->tips.size();
  return 0;
}

int cuStreamUpdateCaptureDependencies(void* stream, Node** nodes, size_t count) {
  const std::span tips(nodes, count);
  captures().at(stream)->tips = {tips.begin(), tips.end()};
  return 0;
}

int cuStreamEndCapture(void* stream, Graph** ended) {
  const Graph& graph = *(*ended = captures().extract(stream).mapped().release());
  ++counts().graphs;
  std::set<const Node*> joined(graph.tips.begin(), graph.tips.end());
  for (const Node& node : graph.nodes) joined.insert(node.waits_for.begin(), node.waits_for.end());
  return joined.size() == graph.nodes.size() ? 0 : 1;
}

int cuGraphInstantiateWithFlags(Graph** instance, Graph* graph) {
  *instance = graph;
  return 0;
}

int cuGraphExecDestroy() { return 0; }

int cuGraphDestroy(Graph* graph) {
  const std::unique_ptr<Graph> owner(graph);
  --counts().graphs;
  return 0;
}

int cuGraphLaunch(const Graph* graph) {
  std::set<const Node*> done;
  const auto is_ready = [&](const Node& node) {
    return !done.contains(&node) && std::ranges::all_of(node.waits_for, [&](Node* it) { return done.contains(it); });
  };
  while (done.size() < graph->nodes.size()) {
    const Node& node = *std::ranges::find_if(std::views::reverse(graph->nodes), is_ready);
    if (&node != &graph->nodes[done.size()]) ++counts().nodes_out_of_order;
    node.work();
    done.insert(&node);
  }
  return 0;
}

int cuGraphExecKernelNodeSetParams_v2(Graph* /*instance*/, Node* node, const KernelNode* changed) {
  return change(*node, kernel(*changed->function, changed->parameters));
}

int cuGraphExecMemcpyNodeSetParams(Graph* /*instance*/, Node* node, const int64_t* words) {
  // The places of dstDevice, srcDevice and WidthInBytes in CUDA_MEMCPY3D.
  return change(*node, copy(words[17], words[6], words[22]));
}
}
// NOLINTEND(readability-identifier-naming)

}  // namespace ferrite::fake
