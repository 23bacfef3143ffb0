#include "bridge/function_binding.h"

#include <pybind11/stl.h>
#include <torch/csrc/Exceptions.h>

#include "bridge/backward_pass.h"
#include "bridge/overlaps.h"
#include "bridge/python_values.h"
#include "bridge/stored_function.h"
#include "passes/unused_results.h"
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
  bool gives_gradients;

  /// Empties `arguments`, so that the caller does not keep saved activations alive.
  [[nodiscard]] py::list operator()(const py::list& arguments) const {
    Values values = all_from_python(arguments);
    PyList_SetSlice(arguments.ptr(), 0, PY_SSIZE_T_MAX, nullptr);
    return run_for_python<py::list>([&] {
      Values outputs = program->get().run(std::move(values), constants);
      for (c10::IValue& output : outputs) {
        if (gives_gradients && output.isTensor()) unshare(output.toTensor());
      }
      return outputs;
    });
  }
};

/// What Dynamo calls. The attribute `in_eager` serves the calls in which a written argument overlaps another.
struct DirectCall {
  std::shared_ptr<const Function> function;
  Values last_arguments;  // which the caller does not pass
  /// An output, and the attribute by which Dynamo learns that these dimensions of it are symbolic.
  std::vector<std::tuple<size_t, py::str, py::tuple>> marks;
};

py::object call_directly(py::handle self, const py::args& arguments) {
  const auto& [function, last_arguments, marks] = self.cast<const DirectCall&>();
  Values values = all_from_python(arguments);
  values.insert(values.end(), last_arguments.begin(), last_arguments.end());
  if (!find_overlaps(values, function->interface.written).empty()) return self.attr("in_eager")(*arguments);
  auto outputs = run_for_python<py::tuple>([&] { return call(function, std::move(values)); });
  for (const auto& [output, attribute, dimensions] : marks)
    py::setattr(outputs[output], attribute, py::set(dimensions));
  return outputs;
}

/// Also changes a joint `graph`, to take the flags.
Interface make_interface(Graph& graph, int argument_count, int result_count, std::vector<Interface::Output> outputs,
                         std::vector<int> written, std::vector<int> versioned, std::vector<int> differentiable,
                         const std::vector<int>& with_gradient) {
  Interface interface{argument_count,     result_count,         std::move(outputs),
                      std::move(written), std::move(versioned), std::move(differentiable)};
  for (int argument : with_gradient) interface.gradients.push_back({argument, {0}});
  if (interface.differentiable.size() <= 1) return interface;
  Shielded shielded = shield_from_unused_results(graph);
  for (int k = 0; k < length(with_gradient); ++k)
    interface.gradients[k].sources = shielded.outputs.at(result_count + k);
  interface.flags = std::move(shielded.flags);
  graph = std::move(shielded.graph);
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
      .def("wait_until_planned", &PendingProgram::wait_until_planned);

  py::class_<BoxedCall>(module, "BoxedCall", py::dynamic_attr())
      .def(py::init([](Pending program, const py::list& constants, bool gives_gradients) {
        return BoxedCall{std::move(program), all_from_python(constants), gives_gradients};
      }))
      .def("__call__", &BoxedCall::operator());

  py::class_<Interface::Output>(module, "Output")
      .def(py::init<bool, int, std::optional<int>, bool>(), "is_argument"_a, "index"_a, "shaped_like"_a = py::none(),
           "view_has_history"_a = false);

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
      .def_readwrite("marks", &DirectCall::marks)
      .def("store", [](const DirectCall& self, const Cache& cache, std::string key, std::string notes) {
        store_in_background(*self.function, cache, std::move(key), std::move(notes));
      });

  py::class_<StoredFunction>(module, "StoredFunction")
      .def_static("find", &find_stored)
      .def_readonly("notes", &StoredFunction::notes)
      .def("restore", &restore);
}

}  // namespace ferrite
