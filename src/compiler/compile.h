#pragma once
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <stop_token>

#include "compiler/targets.h"
#include "graph/graph.h"
#include "lowering/options.h"
#include "passes/partition.h"
#include "runtime/executable.h"

namespace ferrite {

struct CompileOptions {
  LoweringOptions lowering;
  /// Values of the graph's symbols. They choose which kernel variants are built ahead, and change no result.
  std::map<int, int64_t> example_sizes;
  size_t threads = 1;
  std::filesystem::path dump_directory;  // must exist, unless it is empty
  std::stop_token stop;
  Cache cache;
  std::function<void()> when_planned = [] {};  // and only kernels are left to build
};

/// Lowers a joint graph of ATen calls (see passes/joint.h), and makes of it two graphs for `compile`.
Partition split_passes(const Graph& joint, int argument_count, int result_count, const CompileOptions& options);

/// Compiles a graph of ATen calls, or a lowered one. Errors name the stage, the operator and the user's source line.
std::unique_ptr<Executable> compile(Graph aten, const std::shared_ptr<Targets>& targets, const CompileOptions& options);

/// Makes a compiled program ready to run. Each kernel is taken from `cache`, or built, when it is first needed.
std::unique_ptr<Executable> load(Program program, const std::shared_ptr<Targets>& targets, const Cache& cache);

}  // namespace ferrite
