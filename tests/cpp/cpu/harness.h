#pragma once
#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "cpu/cpu_backend.h"
#include "reference/trial.h"
#include "runtime/loaded_kernel.h"

namespace ferrite::cpu {

struct NamedBackend {
  std::string name;
  const Backend* backend;
};

inline constexpr std::array kAllSets{InstructionSet::avx2, InstructionSet::avx512, InstructionSet::avx512_bf16,
                                     InstructionSet::neon};

std::vector<InstructionSet> host_instruction_sets();

/// One back end for each set, shared by all tests.
const Backend& backend_for(InstructionSet set);

/// The back ends whose code for `kernel` runs here: one for each of the host's sets, and ones that plan and emit as if
/// for the other sets but compile for the host, so that every machine tests all vector widths and ways of masking.
std::vector<NamedBackend> backends_to_run(const Kernel& kernel);

/// Runs one thread's work after the other's, last first.
void in_reverse(int64_t begin, int64_t end, int64_t grain, void (*body)(int64_t, int64_t, void*), void* context);

inline constexpr ThreadPool kOneRange;
inline constexpr ThreadPool kSmallRanges{in_reverse, 37};

struct Compiled {
  /// The variant that serves all launches.
  Compiled(const std::string& text, const Backend& backend);
  Compiled(KernelVariant chosen, const Backend& backend);

  /// Runs from fresh inputs, on as many threads as there are tasks for.
  void run(reference::Trial& trial, const ThreadPool& pool = kOneRange) const;

  KernelVariant variant;
  std::unique_ptr<LoadedKernel> code;
};

/// Compares every launch of the case with the interpreter, and its bits between two ways of cutting the tasks.
void expect_agreement(const reference::Case& each);

}  // namespace ferrite::cpu
