#include "cpu/harness.h"

#include <algorithm>
#include <array>

#include "kernel/text.h"

namespace ferrite::cpu {

std::vector<InstructionSet> host_instruction_sets() {
  std::vector sets{InstructionSet::avx2, InstructionSet::avx512, InstructionSet::neon};
  std::erase_if(sets, [](InstructionSet set) { return !host_supports(set); });
  return sets;
}

const Backend& backend_for(InstructionSet set) {
  static const std::array backends{make_cpu_backend(InstructionSet::avx2), make_cpu_backend(InstructionSet::avx512),
                                   make_cpu_backend(InstructionSet::neon)};
  return *backends.at(static_cast<size_t>(set));
}

void in_one_range(int64_t begin, int64_t end, int64_t /*grain*/, void (*body)(int64_t, int64_t, void*), void* context) {
  body(begin, end, context);
}

void in_small_ranges(int64_t begin, int64_t end, int64_t /*grain*/, void (*body)(int64_t, int64_t, void*),
                     void* context) {
  for (int64_t size = 1; end > begin; end -= size, size = (size % 3) + 1)
    body(std::max(begin, end - size), end, context);
}

Compiled::Compiled(const std::string& text, InstructionSet set)
    : variant(backend_for(set).schedule(parse_kernel(text)).back()),
      code(load_cpu_kernel(backend_for(set).build(variant.recipe))) {}

void Compiled::run(reference::Trial& trial, ParallelFor parallel_for) const {
  trial.reset();
  const int64_t tasks = trial.evaluate(variant.tasks);
  if (tasks > 0)
    code->launch({.arguments = trial.arguments(), .tasks = tasks, .group = 0, .parallel_for = parallel_for});
}

}  // namespace ferrite::cpu
