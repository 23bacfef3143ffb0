#include <pybind11/stl.h>

#include "bridge/backward_node.h"
#include "bridge/builtins.h"
#include "bridge/cache_binding.h"
#include "bridge/cpu_arena.h"
#include "bridge/function_binding.h"
#include "bridge/graph_builder.h"
#include "bridge/interruptible.h"
#include "bridge/overlaps.h"
#include "bridge/python_values.h"
#include "bridge/recorder.h"
#include "bridge/triton_plan.h"
#include "compiler/compile.h"
#include "compiler/statistics.h"
#include "lowering/foreach.h"
#include "lowering/table.h"
#include "runtime/replayer.h"

namespace py = pybind11;

namespace ferrite {
namespace {

/// Returns the forward graph and the backward graph.
std::pair<Graph, Graph> split_joint_graph(Graph joint, int argument_count, int result_count, CompileOptions options) {
  const auto passes = std::make_shared<Partition>();
  run_interruptibly([=, joint = std::move(joint), options = std::move(options)](std::stop_token stop) mutable {
    options.stop = std::move(stop);
    *passes = split_passes(joint, argument_count, result_count, options);
  });
  return {std::move(passes->forward), std::move(passes->backward)};
}

py::dict statistics_dict() {
  using py::literals::operator""_a;
  finish_background_work();
  const Statistics all = statistics();
  const ReplayCounts replay = replay_counts();
  const py::dict events = py::cast(all.events);
  return py::dict(**events, "graphs"_a = all.graphs, "kernel_launches"_a = all.kernel_launches,
                  "kernels_compiled"_a = all.kernels_compiled, "extern_ops"_a = all.extern_ops,
                  "cuda_graph_recordings"_a = replay.recordings, "cuda_graph_replays"_a = replay.replays,
                  "cuda_graph_failures"_a = replay.failures, "compile_seconds"_a = all.compile_seconds);
}

/// From each operator's full name to the heading of its family.
std::map<std::string, std::string> lowered_operators() {
  std::map<std::string, std::string> families;
  for (const auto& [name, entry] : lowering_table().entries()) {
    if (entry.kind != Table::Kind::copy) families[name] = entry.family;
  }
  for (const std::string& name : foreach_operators()) families[name] = "Lists of tensors";
  return families;
}

}  // namespace
}  // namespace ferrite

PYBIND11_MODULE(_bridge, module) {
  using namespace ferrite;  // NOLINT(google-build-using-namespace): this function cannot be inside it
  define_graph_builder(module);
  define_cache(module);
  define_recorder(module);
  py::class_<Targets, std::shared_ptr<Targets>>(module, "Targets")
      .def(py::init<std::string, bool>())
      .def("describe", [](Targets& targets, std::optional<int> cuda_index) {
        return targets.of(cuda_index ? Device{DeviceKind::cuda, *cuda_index} : Device{}).description;
      });
  py::class_<LoweringOptions>(module, "LoweringOptions")
      .def(py::init([](bool eager_rng, bool is_deterministic, const std::string& default_float, bool may_replay,
                       std::vector<int> frozen) {
             const bool float8_saturates = !c10::Float8_e4m3fn(std::numeric_limits<float>::max()).isnan();
             return LoweringOptions{eager_rng,        is_deterministic, dtype_named(default_float),
                                    float8_saturates, may_replay,       std::move(frozen)};
           }),
           py::kw_only(), py::arg("eager_rng"), py::arg("is_deterministic"), py::arg("default_float"),
           py::arg("may_replay"), py::arg("frozen"));
  py::class_<CompileOptions>(module, "CompileOptions")
      .def(py::init([](const LoweringOptions& lowering, std::map<int, int64_t> example_sizes, size_t threads,
                       const std::string& dump_directory, const Cache& cache) {
        return CompileOptions{lowering, std::move(example_sizes), threads, dump_directory, {}, cache};
      }));
  define_functions(module);
  define_triton_plans(module);
  module.attr("NO_SECOND_DERIVATIVE") = kNoSecondDerivative;
  module.def("lowered_operators", &lowered_operators);
  module.def("builtin_names", &builtin_names);
  module.def("split_passes", &split_joint_graph);
  module.def("link_to_running_node", [](py::handle tensor) { link_to_running_node(from_python(tensor).toTensor()); });
  module.def("find_overlaps", [](const py::tuple& arguments, const std::vector<int>& written) {
    return find_overlaps(all_from_python(arguments), written);
  });
  module.def("statistics", &statistics_dict);
  module.def("count",
             [](const std::string& event) { update_statistics([&](Statistics& all) { ++all.events[event]; }); });
  module.def("add_compile_seconds", [](const std::string& stage, double seconds) {
    update_statistics([&](Statistics& all) { all.compile_seconds[stage] += seconds; });
  });
  module.def("free_cached_memory", &CpuArena::free_kept_block);
  const py::cpp_function finish(&finish_background_work);
  py::module_::import("atexit").attr("register")(finish);
  py::module_::import("os").attr("register_at_fork")(py::arg("before") = finish);
}
