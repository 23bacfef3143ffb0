#pragma once
#include <cstdint>
#include <memory>
#include <vector>

#include "cpu/cpu_backend.h"
#include "reference/trial.h"
#include "runtime/loaded_kernel.h"

namespace ferrite::cpu {

std::vector<InstructionSet> host_instruction_sets();

/// One back end for each set, shared by all tests.
const Backend& backend_for(InstructionSet set);

void in_one_range(int64_t begin, int64_t end, int64_t grain, void (*body)(int64_t, int64_t, void*), void* context);
/// Ranges of one, two and three tasks, last first.
void in_small_ranges(int64_t begin, int64_t end, int64_t grain, void (*body)(int64_t, int64_t, void*), void* context);

struct Compiled {
  Compiled(const std::string& text, InstructionSet set);

  /// Runs from fresh inputs, and always through `parallel_for`.
  void run(reference::Trial& trial, ParallelFor parallel_for = in_one_range) const;

  KernelVariant variant;
  std::unique_ptr<LoadedKernel> code;
};

}  // namespace ferrite::cpu
