#pragma once
#include <vector>

#include "graph/graph.h"
#include "kernel/kernel.h"
#include "passes/schedule.h"

namespace ferrite {

struct BufferArgument {
  Value buffer;
  int64_t offset = 0;  // in elements
};

/// A kernel, and what one launch passes to it.
struct KernelCall {
  Kernel kernel;
  std::vector<BufferArgument> buffers;
  std::vector<Expr> sizes;
  std::vector<Argument> scalars;  // an Expr or a double each
};

/// Turns a fusion group into a kernel in canonical form, so that equal work in different places gives equal kernels.
KernelCall generate_kernel(const Graph& graph, const Group& group);

}  // namespace ferrite
