#include "bridge/graph_builder.h"

#include <pybind11/stl.h>
#include <torch/csrc/Dtype.h>
#include <torch/csrc/Layout.h>
#include <torch/csrc/MemoryFormat.h>

#include "graph/graph.h"

#include "support/ranges.h"
#include "symbolic/division.h"

namespace py = pybind11;

namespace ferrite {
namespace {

/// A graph's value, where Python passes it as an argument.
struct Operand {
  Value value;
};

Expr expr_from(py::handle given) {
  return py::isinstance<py::int_>(given) ? Expr(given.cast<int64_t>()) : given.cast<Expr>();
}

Shape shape_from(const py::sequence& given) {
  Shape shape;
  for (py::handle item : given) shape.push_back(expr_from(item));
  return shape;
}

/// The dispatcher takes dtypes, layouts and memory formats as their numbers.
template <class Object, class Enum>
Argument number_of(py::handle given, Enum Object::* field) {
  return {Expr(static_cast<int64_t>(reinterpret_cast<Object*>(given.ptr())->*field))};
}

Argument argument_from(py::handle given, Node& node) {
  if (given.is_none()) return {};
  if (THPDtype_Check(given.ptr())) return number_of(given, &THPDtype::scalar_type);
  if (THPLayout_Check(given.ptr())) return number_of(given, &THPLayout::layout);
  if (THPMemoryFormat_Check(given.ptr())) return number_of(given, &THPMemoryFormat::memory_format);
  if (py::isinstance<py::bool_>(given)) return {given.cast<bool>()};
  if (py::isinstance<py::float_>(given)) return {given.cast<double>()};
  if (py::isinstance<py::str>(given)) return {given.cast<std::string>()};
  if (py::isinstance<py::list>(given)) {
    Argument::List items;
    for (py::handle item : given) items.push_back(argument_from(item, node));
    return {std::move(items)};
  }
  if (!py::isinstance<Operand>(given)) return {expr_from(given)};
  node.operands.push_back(given.cast<Operand>().value);
  return {OperandRef{length(node.operands) - 1}};
}

Type tensor_type(const std::string& dtype, int cuda_index, const py::sequence& sizes, const py::sequence& strides) {
  return {.dtype = dtype_named(dtype),
          .device = cuda_index < 0 ? Device{} : Device{DeviceKind::cuda, cuda_index},
          .sizes = shape_from(sizes),
          .strides = shape_from(strides)};
}

std::vector<Operand> add_call(Graph& graph, const std::string& name, const py::list& arguments,
                              std::vector<Type> results, Effect effect, bool may_alias, std::string location,
                              std::vector<Graph> regions) {
  Node node{.op = regions.empty() ? Op::call : Op::cond,
            .regions = std::move(regions),
            .effect = effect,
            .may_alias = may_alias};
  node.source = std::make_shared<const Source>(Source{name, std::move(location)});
  for (py::handle argument : arguments) node.arguments.push_back(argument_from(argument, node));
  if (node.op == Op::call) {
    node.name = name;
  } else {
    node.arguments.clear();
  }
  return mapped(graph.append(std::move(node), std::move(results)).results, [](Value value) { return Operand{value}; });
}

}  // namespace

void define_graph_builder(py::module_& module) {
  py::class_<Expr>(module, "Expr")
      .def(py::init<int64_t>())
      .def_static("size", &Expr::size)
      .def_static("integer", &Expr::integer)
      .def("add", [](const Expr& a, const Expr& b) { return a + b; })
      .def("mul", [](const Expr& a, const Expr& b) { return a * b; })
      .def("floor_div", [](const Expr& a, const Expr& b) { return a / b; })
      .def("mod", [](const Expr& a, const Expr& b) { return a % b; })
      .def("min", [](const Expr& a, const Expr& b) { return min(a, b); })
      .def("max", [](const Expr& a, const Expr& b) { return max(a, b); });

  py::class_<Type>(module, "Type")
      .def_static("tensor", &tensor_type)
      .def_static("integer",
                  [](py::handle value) { return Type{.kind = Type::Kind::integer, .integer = expr_from(value)}; })
      .def_static("opaque", [] { return Type{.kind = Type::Kind::opaque}; });

  const py::class_<Operand> operand(module, "Operand");

  py::enum_<Effect>(module, "Effect")
      .value("NONE", Effect::none)
      .value("RANDOM", Effect::random)
      .value("ORDERED", Effect::ordered)
      .value("MUTATING", Effect::mutating);

  py::class_<Graph>(module, "Graph")
      .def(py::init<>())
      .def("add_input", [](Graph& graph, Type type) { return Operand{graph.add_input(std::move(type))}; })
      .def("add_call", &add_call)
      .def("set_outputs", [](Graph& graph, const std::vector<Operand>& outputs) {
        graph.outputs = mapped(outputs, [](Operand output) { return output.value; });
      });
}

}  // namespace ferrite
