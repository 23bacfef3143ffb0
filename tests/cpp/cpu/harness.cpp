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
    processor.registers = processor_for(imitated).registers;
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
    if (set == InstructionSet::avx512_bf16 && !(host_supports(set) && kernel.is_product())) continue;
    if (host_supports(set)) {
      backends.push_back({to_string(set), &backend_for(set)});
    } else if (!may_call_helpers) {
      backends.push_back({"an imitation of " + to_string(set), imitations.at(static_cast<size_t>(set)).get()});
    }
  }
  return backends;
}

void in_reverse(int64_t begin, int64_t end, int64_t /*grain*/, void (*body)(int64_t, int64_t, void*), void* context) {
  for (; end > begin; --end) body(end - 1, end, context);
}

Compiled::Compiled(const std::string& text, const Backend& backend)
    : Compiled(backend.schedule(parse_kernel(text)).back(), backend) {}

Compiled::Compiled(KernelVariant chosen, const Backend& backend)
    : variant(std::move(chosen)), code(load_cpu_kernel(backend.build(variant.recipe))) {}

void Compiled::run(reference::Trial& trial, const ThreadPool& pool) const {
  trial.reset();
  const int64_t tasks = trial.evaluate(variant.tasks);
  if (tasks > 0) code->launch({.arguments = trial.arguments(), .tasks = tasks, .group = 1, .pool = pool});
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
    for (const KernelVariant& variant : backend->schedule(kernel)) {
      const Compiled compiled(variant, *backend);
      for (reference::Trial& trial : trials) {
        if (!trial.is_served_by(variant)) continue;
        compiled.run(trial, kOneRange);
        EXPECT_EQ(trial.mismatch(), "");
        const auto whole = all_bytes(trial);
        compiled.run(trial, kSmallRanges);
        EXPECT_EQ(trial.mismatch(), "");
        EXPECT_TRUE(all_bytes(trial) == whole) << "the bits depend on how the tasks are cut";
      }
    }
  }
}

}  // namespace ferrite::cpu
