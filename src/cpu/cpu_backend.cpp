#include "cpu/cpu_backend.h"

#include "cpu/code_generator.h"
#include "cpu/dot_products.h"
#include "cpu/link.h"
#include "cpu/loop_nest.h"
#include "cpu/plan.h"
#include "cpu/tiled_product.h"
#include "kernel/text.h"
#include "support/error.h"

namespace ferrite {
namespace {

constexpr std::string_view kLoops = "loops";
constexpr std::string_view kTiles = "tiles";
constexpr std::string_view kDots = "dots";

Kernel kernel_in(std::string_view recipe) { return parse_kernel(recipe.substr(recipe.find('\n') + 1)); }

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(const cpu::Processor& processor) : processor_(processor), generator_(processor) {}

  [[nodiscard]] std::string build(const std::string& recipe) const override {
    const CpuCodeHeader header{
        .instruction_set = processor_.set,
        .prefers_long_ranges = recipe.starts_with(heading(kTiles)) &&
                               cpu::choose_tiling(kernel_in(recipe), processor_).packs_for_few_rows};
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
    const auto variant = [&](std::string_view method, const auto& plan) {
      return KernelVariant{.recipe = heading(method) + to_string(kernel), .tasks = plan.tasks, .group = plan.group};
    };
    if (!kernel.is_product()) return {variant(kLoops, cpu::make_plan(kernel, processor_))};
    const cpu::Tiling tiling = cpu::choose_tiling(kernel, processor_);
    const std::optional<cpu::DotProducts> dots = cpu::plan_dot_products(kernel, processor_);
    if (!dots) return {variant(kTiles, tiling)};
    if (dots->condition.is_constant())
      return {dots->cycles < tiling.cycles ? variant(kDots, *dots) : variant(kTiles, tiling)};
    KernelVariant for_few_rows = variant(kDots, *dots);
    for_few_rows.conditions = {dots->condition};
    return {for_few_rows, variant(kTiles, tiling)};
  }

  [[nodiscard]] std::string heading(std::string_view method) const { return format("{} {}\n", processor_.set, method); }

  [[nodiscard]] std::string generate(std::string_view recipe, cpu::Output output) const {
    const Kernel kernel = kernel_in(recipe);
    const auto emit = [&](cpu::Builder& builder) {
      if (recipe.starts_with(heading(kLoops))) {
        cpu::emit_loop_nest(builder, kernel, cpu::make_plan(kernel, processor_));
      } else if (recipe.starts_with(heading(kTiles))) {
        cpu::emit_tiled_product(builder, kernel, cpu::choose_tiling(kernel, processor_));
      } else {
        const auto dots =
            recipe.starts_with(heading(kDots)) ? cpu::plan_dot_products(kernel, processor_) : std::nullopt;
        if (!dots) fail("the recipe is not for {}", processor_.set);
        cpu::emit_dot_products(builder, kernel, *dots);
      }
    };
    return generator_.generate(emit, output);
  }

  cpu::Processor processor_;
  cpu::CodeGenerator generator_;
};

}  // namespace

std::optional<InstructionSet> host_instruction_set(bool allows_avx512) {
  for (const InstructionSet set : {InstructionSet::avx512_bf16, InstructionSet::avx512}) {
    if (allows_avx512 && host_supports(set)) return set;
  }
  for (const InstructionSet set : {InstructionSet::avx2, InstructionSet::neon}) {
    if (host_supports(set)) return set;
  }
  return std::nullopt;
}

bool host_has_amx() {
#ifdef __x86_64__
  constexpr unsigned kExtendedFeatures = 7;
  constexpr unsigned kAmxBf16 = 1U << 22U;
  unsigned features = 0;
  unsigned unused = 0;
  __get_cpuid_count(kExtendedFeatures, 0, &unused, &unused, &unused, &features);
  return (features & kAmxBf16) != 0;
#else
  return false;
#endif
}

std::unique_ptr<Backend> make_cpu_backend(InstructionSet set) { return make_cpu_backend(cpu::processor_for(set)); }

std::unique_ptr<Backend> make_cpu_backend(const cpu::Processor& processor) {
  return std::make_unique<CpuBackend>(processor);
}

}  // namespace ferrite
