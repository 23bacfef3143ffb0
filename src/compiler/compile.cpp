#include "compiler/compile.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "codegen/batch.h"
#include "compiler/assemble.h"
#include "compiler/kernel_dump.h"
#include "compiler/stages.h"
#include "compiler/statistics.h"
#include "graph/blame.h"
#include "graph/text.h"
#include "graph/verify.h"
#include "kernel/text.h"
#include "kernel/verify.h"
#include "lowering/lower.h"
#include "passes/common_subexpressions.h"
#include "passes/dead_code.h"
#include "passes/freeze.h"
#include "passes/fuse.h"
#include "passes/late_waits.h"
#include "passes/products.h"
#include "passes/realize.h"
#include "passes/simplify.h"
#include "passes/split_reductions.h"
#include "program/text.h"
#include "support/parallel.h"
#include "support/ranges.h"
#include "symbolic/translate.h"
#include "types/builtins.h"

namespace ferrite {
namespace {

Graph cleaned(const Graph& graph) { return eliminate_dead_code(eliminate_common_subexpressions(simplify(graph))); }

Graph checked(Stages& stages, std::string_view name, const std::function<Graph()>& pass) {
  Graph graph;
  stages.run(name, [&] { verify(graph = pass()); });
  stages.dump_stage(name, [&] { return annotated(graph); });
  return graph;
}

Graph lowered(Graph graph, const LoweringOptions& options, Stages& stages) {
  graph = checked(stages, "import", [&] { return std::move(graph); });
  graph = checked(stages, "lower", [&] { return eliminate_dead_code(lower(graph, options)); });
  return checked(stages, "simplify", [&] { return cleaned(graph); });
}

void count(const Program& program) {
  update_statistics([&](Statistics& all) {
    ++all.graphs;
    for (const Instruction& step : program.instructions) {
      if (!launches_of(step).empty()) ++all.kernel_launches;
      if (const auto* matmul = std::get_if<instruction::Matmul>(&step)) {
        const char* plain = matmul->result.spec.sizes.size() == 2 ? "aten::mm.default" : "aten::bmm.default";
        ++all.extern_ops[matmul->addend ? "aten::addmm.default" : plain];
      }
    }
    for (const Callee& callee : program.callees) {
      if (!callee.name.starts_with(builtin::kPrefix)) ++all.extern_ops[callee.name];
    }
  });
}

class Pipeline {
 public:
  Pipeline(std::shared_ptr<Targets> targets, const CompileOptions& options)
      : targets_(std::move(targets)), options_(&options), stages_(options.dump_directory, options.stop) {}

  std::unique_ptr<Executable> run(Graph aten) {
    const Plan whole = plan(std::move(aten), options_->lowering.frozen);
    stages_.run("schedule", [&] { schedule_kernels(); });
    Program program;
    stages_.run("assemble", [&] { program = assemble(whole, kernels_); });
    program.may_replay = options_->lowering.may_replay;
    stages_.dump_stage("program", [&] { return describe(program); });
    if (stages_.is_dumping()) {
      for (const DistinctKernel& kernel : kernels_) dump_kernel(stages_, kernel, backend(kernel));
    }
    std::unique_ptr<Executable> executable = load(std::move(program), targets_, options_->cache);
    options_->when_planned();
    stages_.run("build", [&] { build_likely_variants(*executable); });
    return executable;
  }

 private:
  Plan plan(Graph graph, const std::vector<int>& frozen = {}) {
    const CostsByDevice costs = [&](Device device) { return targets_->of(device).costs; };
    graph = lowered(std::move(graph), options_->lowering, stages_);
    if (has_products_to_generate(graph, costs))
      graph = checked(stages_, "products", [&] { return cleaned(generate_products(graph, costs, frozen)); });
    graph = checked(stages_, "split", [&] {
      Graph split = split_reductions(graph, costs);
      return split.nodes.size() == graph.nodes.size() ? std::move(graph) : cleaned(split);
    });
    graph = checked(stages_, "realize", [&] { return place_waits_late(eliminate_dead_code(realize(graph, costs))); });
    if (!frozen.empty()) graph = checked(stages_, "freeze", [&] { return fold_frozen(graph, frozen); });

    Plan plan{.graph = std::move(graph)};
    stages_.run("fuse", [&] { plan.schedule = fuse(plan.graph); });
    stages_.run("codegen", [&] { generate_kernels(plan); });
    stages_.dump_stage("fuse", [&] { return describe(plan.graph, plan.schedule); });
    stages_.run("plan_memory", [&] { plan.memory = plan_memory(plan.graph, plan.schedule, costs); });
    for (int at = 0; at < length(plan.graph.nodes); ++at) {
      for (const Graph& region : plan.graph.nodes[at].regions) plan.regions[at].push_back(this->plan(region));
    }
    return plan;
  }

  void generate_kernels(Plan& plan) {
    const auto origin_of = [&](const Group& group) { return &plan.graph.nodes[group.stages.back().node]; };
    auto calls = mapped(plan.schedule, [&](const Step& step) -> std::optional<KernelCall> {
      const auto* group = std::get_if<Group>(&step);
      if (group == nullptr) return std::nullopt;
      return blaming(*origin_of(*group), [&] { return generate_kernel(plan.graph, *group); });
    });
    batch_launches(plan.graph, plan.schedule, calls);
    for (int step = 0; step < length(plan.schedule); ++step) {
      std::optional<KernelCall>& call = calls[step];
      if (!call) continue;
      const auto& group = std::get<Group>(plan.schedule[step]);
      const bool is_batched = group.is_batched_with_next || (step > 0 && is_batched_with_next(plan.schedule[step - 1]));
      const Launches launches = is_batched ? Launches::batched : Launches::single;
      const auto [entry, is_new] =
          kernel_numbers_.try_emplace({group.device, launches, to_string(call->kernel)}, length(kernels_));
      if (is_new) {
        blaming(*origin_of(group), [&] { verify(call->kernel); });
        kernels_.push_back({group.device, call->kernel, launches, {}, origin_of(group), call->sizes});
      }
      plan.launches.emplace(step, PlannedLaunch{std::move(*call), entry->second});
    }
  }

  [[nodiscard]] const Backend& backend(const DistinctKernel& kernel) const {
    return *targets_->of(kernel.device).backend;
  }

  void schedule_kernels() {
    run_in_parallel(kernels_.size(), options_->threads, [&](size_t k) {
      DistinctKernel& kernel = kernels_[k];
      stages_.stop_if_asked();
      kernel.variants =
          blaming(*kernel.origin, [&] { return backend(kernel).schedule(kernel.kernel, kernel.launches); });
    });
    int recipes = 0;
    for (DistinctKernel& kernel : kernels_)
      kernel.first_recipe = std::exchange(recipes, recipes + length(kernel.variants));
  }

  /// Sizes that are symbolic will change, and a variant that is built late stalls its call. So those for odd and for
  /// round sizes near the examples are built too. The longest come first, so that the threads end together.
  void build_likely_variants(const Executable& executable) const {
    constexpr int64_t kRound = 16;
    const std::array<std::function<int64_t(int64_t)>, 3> near{
        std::identity(), [](int64_t size) { return size | 1; },
        [](int64_t size) { return (size + kRound - 1) / kRound * kRound; }};
    std::vector<std::pair<const DistinctKernel*, int>> jobs;
    for (const DistinctKernel& kernel : kernels_) {
      std::set<int> variants;
      for (const auto& change : near) variants.insert(variant_for(kernel, change));
      for (int variant : variants) jobs.emplace_back(&kernel, kernel.first_recipe + variant);
    }
    std::ranges::stable_sort(jobs, std::greater(), [](const auto& job) { return job.first->kernel.body.size(); });
    run_in_parallel(jobs.size(), options_->threads, [&](size_t k) {
      stages_.stop_if_asked();
      blaming(*jobs[k].first->origin, [&] { executable.kernel(jobs[k].second); });
    });
  }

  [[nodiscard]] int variant_for(const DistinctKernel& kernel, const std::function<int64_t(int64_t)>& change) const {
    const auto example = [&](const Atom& size) {
      return evaluate(kernel.sizes.at(size.id), [&](const Atom& symbol) {
        const auto found = options_->example_sizes.find(symbol.id);
        return found != options_->example_sizes.end() ? change(found->second) : estimate(Expr(symbol));
      });
    };
    const auto serves = [&](const KernelVariant& variant) {
      return std::ranges::all_of(variant.conditions,
                                 [&](const Expr& condition) { return evaluate(condition, example) >= 0; });
    };
    return static_cast<int>(std::find_if(kernel.variants.begin(), kernel.variants.end() - 1, serves) -
                            kernel.variants.begin());
  }

  std::shared_ptr<Targets> targets_;
  const CompileOptions* options_;
  Stages stages_;
  std::vector<DistinctKernel> kernels_;
  std::map<std::tuple<Device, Launches, std::string>, int> kernel_numbers_;
};

}  // namespace

Partition split_passes(const Graph& joint, int argument_count, int result_count, const CompileOptions& options) {
  Stages stages(options.dump_directory, options.stop);
  const Graph graph = lowered(joint, options.lowering, stages);
  Partition passes;
  stages.run("partition", [&] {
    passes = partition(graph, find_signature(eliminate_dead_code(joint), argument_count, result_count));
  });
  return passes;
}

std::unique_ptr<Executable> load(Program program, const std::shared_ptr<Targets>& targets, const Cache& cache) {
  count(program);
  return std::make_unique<Executable>(std::move(program),
                                      [=](const KernelRecipe& recipe) { return targets->kernel(recipe, cache); });
}

std::unique_ptr<Executable> compile(Graph aten, const std::shared_ptr<Targets>& targets,
                                    const CompileOptions& options) {
  return Pipeline(targets, options).run(std::move(aten));
}

}  // namespace ferrite
