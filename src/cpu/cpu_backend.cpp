#include "cpu/cpu_backend.h"

#include "cpu/code_generator.h"
#include "cpu/link.h"
#include "cpu/loop_nest.h"
#include "cpu/plan.h"
#include "kernel/text.h"
#include "support/error.h"

namespace ferrite {
namespace {

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(const cpu::Processor& processor) : processor_(processor), generator_(processor) {}

  [[nodiscard]] std::string build(const std::string& recipe) const override {
    const CpuCodeHeader header{.instruction_set = processor_.set};
    return std::string(reinterpret_cast<const char*>(&header), sizeof header) +
           cpu::link(generate(recipe, cpu::Output::object));
  }

  [[nodiscard]] Listing listing(const std::string& recipe) const override {
    return {.text = generate(recipe, cpu::Output::assembly),
            .file_extension = "s",
            .comment_marker = processor_.set == InstructionSet::neon ? "//" : "#"};
  }

 private:
  // The runtime calls the code for each range of tasks anyway, so the same serves a batch.
  [[nodiscard]] std::vector<KernelVariant> list_variants(const Kernel& kernel, Launches /*launches*/) const override {
    const cpu::Plan plan = cpu::make_plan(kernel, processor_);
    return {{.recipe = heading() + to_string(kernel), .tasks = plan.tasks, .group = plan.group}};
  }

  [[nodiscard]] std::string heading() const { return to_string(processor_.set) + "\n"; }

  [[nodiscard]] std::string generate(std::string_view recipe, cpu::Output output) const {
    check(recipe.starts_with(heading()), "the recipe is not for {}", processor_.set);
    const Kernel kernel = parse_kernel(recipe.substr(heading().size()));
    const cpu::Plan plan = cpu::make_plan(kernel, processor_);
    return generator_.generate([&](cpu::Builder& builder) { cpu::emit_loop_nest(builder, kernel, plan); }, output);
  }

  cpu::Processor processor_;
  cpu::CodeGenerator generator_;
};

}  // namespace

std::optional<InstructionSet> host_instruction_set() {
  for (const InstructionSet set : {InstructionSet::avx512, InstructionSet::avx2, InstructionSet::neon}) {
    if (host_supports(set)) return set;
  }
  return std::nullopt;
}

std::unique_ptr<Backend> make_cpu_backend(InstructionSet set) { return make_cpu_backend(cpu::processor_for(set)); }

std::unique_ptr<Backend> make_cpu_backend(const cpu::Processor& processor) {
  return std::make_unique<CpuBackend>(processor);
}

}  // namespace ferrite
