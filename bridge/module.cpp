#include <pybind11/stl.h>
#include <torch/csrc/Exceptions.h>

#include "bridge/autograd_link.h"
#include "bridge/builtins.h"
#include "bridge/cache_binding.h"
#include "bridge/cpu_arena.h"
#include "bridge/graph_builder.h"
#include "bridge/interruptible.h"
#include "bridge/overlaps.h"
#include "bridge/python_values.h"
#include "bridge/torch_program.h"
#include "compiler/compile.h"
#include "compiler/statistics.h"
#include "lowering/foreach.h"
#include "lowering/table.h"
#include "support/ranges.h"
#include "types/builtins.h"

namespace py = pybind11;

namespace ferrite {
namespace {

BoundCall bind_callee(const Callee& callee) {
  if (callee.name.starts_with("python:")) return bind_python_call(callee);
  return callee.name.starts_with(builtin::kPrefix) ? bind_builtin(callee) : bind_operator(callee);
}

/// What AOTAutograd calls. The graph's last inputs are constants, which this holds.
class CompiledGraph {
 public:
  CompiledGraph(TorchProgram program, std::vector<c10::IValue> constants, size_t input_count)
      : program_(std::move(program)), constants_(std::move(constants)), input_count_(input_count) {}

  /// Empties `arguments`, so that the caller does not keep saved activations alive.
  [[nodiscard]] py::list call(const py::list& arguments) const {
    check(arguments.size() + constants_.size() == input_count_, "the graph takes {} arguments, not {}",
          input_count_ - constants_.size(), arguments.size());
    std::vector<c10::IValue> values;
    values.reserve(input_count_);
    for (py::handle argument : arguments) values.push_back(from_python(argument));
    values.insert(values.end(), constants_.begin(), constants_.end());
    PyList_SetSlice(arguments.ptr(), 0, PY_SSIZE_T_MAX, nullptr);
    {
      const py::gil_scoped_release without_gil;
      values = program_.run(std::move(values));
    }
    py::list outputs(values.size());
    for (size_t k = 0; k < values.size(); ++k) outputs[k] = to_python(values[k]);
    return outputs;
  }

 private:
  TorchProgram program_;
  std::vector<c10::IValue> constants_;
  size_t input_count_;
};

CompiledGraph compile_graph(const std::shared_ptr<Targets>& targets, Graph graph, const py::list& constants,
                            const LoweringOptions& lowering, std::map<int, int64_t> example_sizes, size_t threads,
                            const std::string& dump_directory, const Cache& cache) {
  const size_t input_count = graph.inputs.size();
  CompileOptions options{lowering, std::move(example_sizes), threads, dump_directory, {}, cache};
  const auto executable = std::make_shared<std::unique_ptr<Executable>>();
  run_interruptibly([=, graph = std::move(graph), options = std::move(options)](std::stop_token stop) mutable {
    options.stop = std::move(stop);
    *executable = compile(std::move(graph), targets, options);
  });
  std::vector<BoundCall> calls = mapped((*executable)->program().callees, bind_callee);
  std::vector<c10::IValue> held;
  for (py::handle constant : constants) held.push_back(from_python(constant));
  return {{std::move(*executable), std::move(calls)}, std::move(held), input_count};
}

/// Returns the forward graph and the backward graph.
std::pair<Graph, Graph> split_joint_graph(Graph joint, int argument_count, int result_count,
                                          const LoweringOptions& lowering, const std::string& dump_directory) {
  const auto passes = std::make_shared<Partition>();
  run_interruptibly([=, joint = std::move(joint)](std::stop_token stop) {
    *passes = split_passes(joint, argument_count, result_count, {lowering, {}, 1, dump_directory, std::move(stop)});
  });
  return {std::move(passes->forward), std::move(passes->backward)};
}

py::dict statistics_dict() {
  using py::literals::operator""_a;
  const Statistics all = statistics();
  return py::dict("graphs"_a = all.graphs, "kernel_launches"_a = all.kernel_launches,
                  "kernels_compiled"_a = all.kernels_compiled, "extern_ops"_a = all.extern_ops,
                  "compile_seconds"_a = all.compile_seconds);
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

/// Raises what eager raises, and passes PyTorch's warnings on to Python.
py::list call_from_python(const CompiledGraph& graph, const py::list& arguments) {
  HANDLE_TH_ERRORS
  try {
    return graph.call(arguments);
  } catch (const IndexError& error) {
    C10_THROW_ERROR(IndexError, error.what());
  }
  END_HANDLE_TH_ERRORS_PYBIND
}

}  // namespace
}  // namespace ferrite

PYBIND11_MODULE(_bridge, module) {
  using namespace ferrite;  // NOLINT(google-build-using-namespace): this function cannot be inside it
  define_graph_builder(module);
  define_cache(module);
  py::class_<CompiledGraph>(module, "CompiledGraph", py::dynamic_attr()).def("__call__", &call_from_python);
  py::class_<Targets, std::shared_ptr<Targets>>(module, "Targets").def(py::init<std::string>());
  py::class_<LoweringOptions>(module, "LoweringOptions")
      .def(py::init([](bool is_training, bool eager_rng, bool is_deterministic, const std::string& default_float) {
             const bool float8_saturates = !c10::Float8_e4m3fn(std::numeric_limits<float>::max()).isnan();
             return LoweringOptions{is_training, eager_rng, is_deterministic, dtype_named(default_float),
                                    float8_saturates};
           }),
           py::kw_only(), py::arg("is_training"), py::arg("eager_rng"), py::arg("is_deterministic"),
           py::arg("default_float"));
  module.def("lowered_operators", &lowered_operators);
  module.def("builtin_names", &builtin_names);
  module.def("compile", &compile_graph);
  module.def("split_passes", &split_joint_graph);
  module.def("link_to_running_node", [](py::handle tensor) { link_to_running_node(from_python(tensor).toTensor()); });
  module.def("find_overlaps", &find_overlaps);
  module.def("statistics", &statistics_dict);
  module.def("add_compile_seconds", [](const std::string& stage, double seconds) {
    update_statistics([&](Statistics& all) { all.compile_seconds[stage] += seconds; });
  });
  module.def("free_cached_memory", &CpuArena::free_kept_block);
  py::module_::import("atexit").attr("register")(py::cpp_function(&finish_abandoned_work));
}
