#include "bridge/function_binding.h"

#include <pybind11/stl.h>
#include <torch/csrc/Exceptions.h>

#include "bridge/interruptible.h"
#include "bridge/overlaps.h"
#include "bridge/python_values.h"
#include "bridge/stored_function.h"
#include "passes/joint.h"
#include "program/archive.h"
#include "support/ranges.h"

namespace py = pybind11;

namespace ferrite {
namespace {

using Values = std::vector<c10::IValue>;
using Pending = std::shared_ptr<PendingProgram>;

/// Runs without the GIL, raises what eager raises, and passes PyTorch's warnings on to Python.
template <class Sequence, class Run>
Sequence run_for_python(Run run) {
  HANDLE_TH_ERRORS
  const Values values = [&] {
    const py::gil_scoped_release without_gil;
    return run();
  }();
  Sequence outputs(values.size());
  for (size_t k = 0; k < values.size(); ++k) outputs[k] = to_python(values[k]);
  return outputs;
  END_HANDLE_TH_ERRORS_PYBIND
}

/// What AOTAutograd's wrappers call: one program.
struct BoxedCall {
  Pending program;
  Values constants;

  /// Empties `arguments`, so that the caller does not keep saved activations alive.
  [[nodiscard]] py::list operator()(const py::list& arguments) const {
    Values values = all_from_python(arguments);
    PyList_SetSlice(arguments.ptr(), 0, PY_SSIZE_T_MAX, nullptr);
    return run_for_python<py::list>([&] { return program->get().run(std::move(values), constants); });
  }
};

/// What Dynamo calls. The attribute `in_eager` serves the calls in which a written argument overlaps another.
struct DirectCall {
  std::shared_ptr<const Function> function;
  Values last_arguments;  // which the caller does not pass
};

py::object call_directly(py::handle self, const py::args& arguments) {
  const auto& [function, last_arguments] = self.cast<const DirectCall&>();
  Values values = all_from_python(arguments);
  values.insert(values.end(), last_arguments.begin(), last_arguments.end());
  if (!find_overlaps(values, function->interface.written).empty()) return self.attr("in_eager")(*arguments);
  return run_for_python<py::tuple>([&] { return call(function, std::move(values)); });
}

Interface make_interface(const Graph& graph, int argument_count, int result_count,
                         const std::vector<std::tuple<bool, int, std::optional<int>>>& outputs,
                         std::vector<int> written, std::vector<int> versioned, std::vector<int> differentiable,
                         const std::vector<int>& with_gradient) {
  Interface interface{argument_count,     result_count,         {},
                      std::move(written), std::move(versioned), std::move(differentiable)};
  for (const auto& [is_argument, index, shaped_like] : outputs)
    interface.outputs.push_back({is_argument, index, shaped_like});
  if (with_gradient.empty()) return interface;
  const std::vector<uint64_t> sources = find_gradient_sources(graph);
  for (int k = 0; k < length(with_gradient); ++k)
    interface.gradients.push_back({with_gradient[k], sources[graph.outputs.at(result_count + k)]});
  return interface;
}

DirectCall make_call(Interface interface, const py::list& constants, Pending forward, Pending backward) {
  return {std::make_shared<const Function>(
      Function{std::move(interface), all_from_python(constants), std::move(forward), std::move(backward)})};
}

DirectCall restore(const StoredFunction& stored, const py::list& constants, const std::shared_ptr<Targets>& targets,
                   const Cache& cache, const std::map<std::string, std::string>& moved) {
  const auto load = [&](const std::string& bytes) {
    Program program = program_from_bytes(bytes);
    if (!moved.empty()) relocate(program, moved);
    return std::make_shared<PendingProgram>(std::move(program), targets, cache);
  };
  return make_call(stored.interface, constants, load(stored.forward),
                   stored.backward ? load(*stored.backward) : nullptr);
}

}  // namespace

void define_functions(py::module_& module) {
  using py::literals::operator""_a;
  py::class_<PendingProgram, Pending>(module, "PendingProgram")
      .def(py::init<Graph, std::shared_ptr<Targets>, CompileOptions>())
      .def("wait", &PendingProgram::wait_interruptibly);

  py::class_<BoxedCall>(module, "BoxedCall", py::dynamic_attr())
      .def(py::init([](Pending program, const py::list& constants) {
        return BoxedCall{std::move(program), all_from_python(constants)};
      }))
      .def("__call__", &BoxedCall::operator());

  py::class_<Interface>(module, "Interface")
      .def(py::init(&make_interface), "graph"_a, py::kw_only(), "argument_count"_a, "result_count"_a, "outputs"_a,
           "written"_a, "versioned"_a, "differentiable"_a, "with_gradient"_a)
      .def_readonly("argument_count", &Interface::argument_count)
      .def_readonly("result_count", &Interface::result_count)
      .def_readonly("differentiable", &Interface::differentiable);

  py::class_<DirectCall>(module, "DirectCall", py::dynamic_attr())
      .def(py::init(&make_call))
      .def("__call__", &call_directly)
      .def("bind", [](DirectCall& self, const py::list& last) { self.last_arguments = all_from_python(last); })
      .def("store", [](const DirectCall& self, const Cache& cache, std::string key, std::string notes) {
        store_in_background(*self.function, cache, std::move(key), std::move(notes));
      });

  py::class_<StoredFunction>(module, "StoredFunction")
      .def_static("find", &find_stored)
      .def_readonly("notes", &StoredFunction::notes)
      .def("restore", &restore);
}

}  // namespace ferrite
