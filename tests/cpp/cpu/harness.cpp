#include "cpu/harness.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "kernel/text.h"
#include "support/ranges.h"

namespace ferrite::cpu {

std::vector<InstructionSet> host_instruction_sets() {
  std::vector sets(kAllSets.begin(), kAllSets.end());
  std::erase_if(sets, [](InstructionSet set) { return !host_supports(set); });
  return sets;
}

const Backend& backend_for(InstructionSet set) {
  static const auto backends = mapped(kAllSets, [](InstructionSet each) { return make_cpu_backend(each); });
  return *backends.at(static_cast<size_t>(set));
}

std::vector<NamedBackend> backends_to_run(const Kernel& kernel) {
  static const auto imitations = mapped(kAllSets, [](InstructionSet imitated) {
    Processor processor = processor_for(host_instruction_sets().at(0));
    processor.vector_bytes = processor_for(imitated).vector_bytes;
    processor.masked_bytes = processor_for(imitated).masked_bytes;
    return make_cpu_backend(processor);
  });
  // Helpers take the host's own vectors.
  const bool may_call_helpers = std::ranges::any_of(kernel.body, [](const Statement& statement) {
    const bool is_inlined = statement.dtype == DType::f32 && statement.op <= ScalarOp::erf;
    return contains(kHelperOps, statement.op) && !is_inlined;
  });
  std::vector<NamedBackend> backends;
  for (const InstructionSet set : kAllSets) {
    if (host_supports(set)) {
      backends.push_back({to_string(set), &backend_for(set)});
    } else if (!may_call_helpers) {
      backends.push_back({"an imitation of " + to_string(set), imitations.at(static_cast<size_t>(set)).get()});
    }
  }
  return backends;
}

void in_one_range(int64_t begin, int64_t end, int64_t /*grain*/, void (*body)(int64_t, int64_t, void*), void* context) {
  body(begin, end, context);
}

void in_small_ranges(int64_t begin, int64_t end, int64_t /*grain*/, void (*body)(int64_t, int64_t, void*),
                     void* context) {
  for (int64_t size = 1; end > begin; end -= size, size = (size % 3) + 1)
    body(std::max(begin, end - size), end, context);
}

Compiled::Compiled(const std::string& text, const Backend& backend)
    : variant(backend.schedule(parse_kernel(text)).back()), code(load_cpu_kernel(backend.build(variant.recipe))) {}

void Compiled::run(reference::Trial& trial, ParallelFor parallel_for) const {
  trial.reset();
  const int64_t tasks = trial.evaluate(variant.tasks);
  if (tasks > 0)
    code->launch({.arguments = trial.arguments(), .tasks = tasks, .group = 0, .parallel_for = parallel_for});
}

void expect_agreement(const reference::Case& each) {
  const Kernel kernel = parse_kernel(each.text);
  const auto all_bytes = [&](const reference::Trial& trial) {
    return mapped(sequence(0, length(kernel.buffers)),
                  [&](int slot) { return std::vector(trial.buffer(slot).begin(), trial.buffer(slot).end()); });
  };
  std::vector<reference::Trial> trials =
      mapped(each.sizes, [&](const auto& sizes) { return reference::Trial(each, sizes); });
  for (const auto& [name, backend] : backends_to_run(kernel)) {
    SCOPED_TRACE(format("on {}:\n{}", name, kernel));
    const Compiled compiled(each.text, *backend);
    for (reference::Trial& trial : trials) {
      compiled.run(trial, in_one_range);
      EXPECT_EQ(trial.mismatch(), "");
      const auto whole = all_bytes(trial);
      compiled.run(trial, in_small_ranges);
      EXPECT_EQ(trial.mismatch(), "");
      EXPECT_TRUE(all_bytes(trial) == whole) << "the bits depend on how the tasks are cut";
    }
  }
}

}  // namespace ferrite::cpu
