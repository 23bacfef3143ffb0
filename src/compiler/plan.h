#pragma once
#include <map>
#include <vector>

#include "codegen/kernel_call.h"
#include "compiler/memory_plan.h"
#include "program/kernel_variant.h"

namespace ferrite {

/// A kernel that one or more launches share.
struct DistinctKernel {
  Device device;
  Kernel kernel;
  Launches launches;
  std::vector<KernelVariant> variants;
  const Node* origin;  // of its first launch
  std::vector<Expr> sizes;
  int first_recipe = 0;  // where the program lists its variants
};

struct PlannedLaunch {
  KernelCall call;
  int kernel;  // among the distinct ones
};

/// All that is decided about one graph before its instructions are written.
struct Plan {
  Graph graph;
  Schedule schedule;
  MemoryPlan memory;
  std::map<int, PlannedLaunch> launches;     // by step
  std::map<int, std::vector<Plan>> regions;  // by node
};

}  // namespace ferrite
