#include "bridge/graph_builder.h"

#include <pybind11/stl.h>
#include <torch/csrc/Dtype.h>
#include <torch/csrc/Layout.h>
#include <torch/csrc/MemoryFormat.h>

#include "lowering/table.h"
#include "support/ranges.h"
#include "symbolic/division.h"
#include "symbolic/translate.h"

namespace py = pybind11;

namespace ferrite {
namespace {

std::vector<Handle> operands_of(const std::vector<Value>& values) {
  return mapped(values, [](Value value) { return Handle{value}; });
}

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
  if (!py::isinstance<Handle>(given)) return {expr_from(given)};
  node.operands.push_back(given.cast<Handle>().value);
  return {OperandRef{length(node.operands) - 1}};
}

Type tensor_type(const std::string& dtype, int cuda_index, const py::sequence& sizes, const py::sequence& strides) {
  return {.dtype = dtype_named(dtype),
          .device = cuda_index < 0 ? Device{} : Device{DeviceKind::cuda, cuda_index},
          .sizes = shape_from(sizes),
          .strides = shape_from(strides)};
}

std::vector<Handle> add_call(Graph& graph, const std::string& name, const py::list& arguments,
                             std::vector<Type> results, Effect effect, bool may_alias, const Source& source,
                             std::vector<Graph> regions) {
  Node node{.op = Op::call, .name = name, .regions = std::move(regions), .effect = effect, .may_alias = may_alias};
  node.source = std::make_shared<const Source>(source);
  for (py::handle argument : arguments) node.arguments.push_back(argument_from(argument, node));
  return operands_of(graph.append(std::move(node), std::move(results)).results);
}

/// Evaluates expressions on Python's integers and PyTorch's symbolic ones.
struct PythonAlgebra {
  py::list symbols;
  py::module_ torch = py::module_::import("torch");

  static py::object constant(int64_t value) { return py::int_(value); }
  [[nodiscard]] py::object symbol(const Atom& atom) const { return symbols[atom.id]; }
  static py::object add(const py::object& a, const py::object& b) { return a + b; }
  static py::object mul(const py::object& a, const py::object& b) { return a * b; }
  [[nodiscard]] py::object apply(const Atom& atom, const py::object& a, const py::object& b) const {
    if (atom.kind == Atom::Kind::floor_div) return py::module_::import("operator").attr("floordiv")(a, b);
    return torch.attr(atom.kind == Atom::Kind::min ? "sym_min" : "sym_max")(a, b);
  }
};

/// The arguments of the function that makes `type`, with `symbols` put in.
py::tuple evaluated(const Type& type, const py::list& symbols) {
  PythonAlgebra algebra{symbols};
  const auto number = [&](const Expr& expr) { return translate(expr, algebra); };
  if (!type.is_tensor()) return py::make_tuple(number(type.integer));
  return py::make_tuple(to_string(type.dtype), type.device == Device{} ? -1 : type.device.index,
                        mapped(type.sizes, number), mapped(type.memory_strides(), number));
}

template <std::vector<Value> Graph::* List>
void define_values(py::class_<Graph>& graph, const char* name) {
  graph.def_property(
      name, [](const Graph& self) { return operands_of(self.*List); },
      [](Graph& self, const std::vector<Handle>& given) {
        self.*List = mapped(given, [](Handle operand) { return operand.value; });
      });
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
      .def_static("opaque", &Type::opaque, py::arg("number") = 0)
      .def_property_readonly("is_tensor", &Type::is_tensor)
      .def_property_readonly("is_opaque", [](const Type& type) { return type.kind == Type::Kind::opaque; })
      .def_property_readonly("has_distinct_elements", &has_distinct_elements)
      .def("evaluated", &evaluated);

  py::class_<Handle>(module, "Operand").def_readonly("value", &Handle::value);

  py::class_<Source>(module, "Source")
      .def(py::init([](std::string op, std::string location, int checkpoint, bool is_kept) {
        return Source{std::move(op), std::move(location), checkpoint, is_kept};
      }));

  py::enum_<Effect>(module, "Effect")
      .value("NONE", Effect::none)
      .value("RANDOM", Effect::random)
      .value("ORDERED", Effect::ordered)
      .value("MUTATING", Effect::mutating);

  py::class_<Graph> graph(module, "Graph");
  graph.def(py::init<>())
      .def("add_input", [](Graph& self, Type type) { return Handle{self.add_input(std::move(type))}; })
      .def("add_call", &add_call)
      .def("type_of", [](const Graph& self, Handle operand) { return self.types.at(operand.value); });
  define_values<&Graph::inputs>(graph, "inputs");
  define_values<&Graph::outputs>(graph, "outputs");
}

}  // namespace ferrite
