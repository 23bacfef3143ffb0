#include "bridge/python_values.h"

#include <torch/csrc/autograd/python_variable.h>

#include "support/ranges.h"

namespace py = pybind11;

namespace ferrite {
namespace {

/// Holds a reference that may be dropped without the GIL.
class PythonObject final : public torch::CustomClassHolder {
 public:
  explicit PythonObject(py::handle object) : object_(object.inc_ref()) {}
  PythonObject(const PythonObject&) = delete;
  PythonObject(PythonObject&&) = delete;
  PythonObject& operator=(const PythonObject&) = delete;
  PythonObject& operator=(PythonObject&&) = delete;
  ~PythonObject() override {
    const PyGILState_STATE state = PyGILState_Ensure();
    Py_DECREF(object_.ptr());
    PyGILState_Release(state);
  }

  [[nodiscard]] py::object get() const { return py::reinterpret_borrow<py::object>(object_); }

 private:
  py::handle object_;
};

}  // namespace

c10::IValue from_python(py::handle object) {
  if (THPVariable_Check(object.ptr())) return THPVariable_Unpack(object.ptr());
  if (object.is_none()) return {};
  if (py::isinstance<py::bool_>(object)) return object.cast<bool>();
  if (py::isinstance<py::int_>(object)) return object.cast<int64_t>();
  if (py::isinstance<py::float_>(object)) return object.cast<double>();
  return c10::IValue::make_capsule(c10::make_intrusive<PythonObject>(object));
}

std::vector<c10::IValue> all_from_python(py::handle list_or_tuple) {
  PyObject* const items = list_or_tuple.ptr();
  return mapped(std::span(PySequence_Fast_ITEMS(items), PySequence_Fast_GET_SIZE(items)), from_python);
}

py::object to_python(const c10::IValue& value) {
  if (value.isTensor()) return py::reinterpret_steal<py::object>(THPVariable_Wrap(value.toTensor()));
  if (value.isNone()) return py::none();
  if (value.isBool()) return py::bool_(value.toBool());
  if (value.isInt()) return py::int_(value.toInt());
  if (value.isDouble()) return py::float_(value.toDouble());
  if (value.isComplexDouble()) {
    return py::reinterpret_steal<py::object>(
        PyComplex_FromDoubles(value.toComplexDouble().real(), value.toComplexDouble().imag()));
  }
  if (value.isString()) return py::str(value.toStringRef());
  return dynamic_cast<const PythonObject&>(*value.toCapsule()).get();
}

BoundCall bind_python_call(const Callee& callee) {
  return [arguments = callee.arguments](std::span<c10::IValue* const> operands, const Registers& registers) {
    const py::gil_scoped_acquire with_gil;
    const auto argument = [&](int k) { return to_python(plain_value(arguments[k], operands, registers)); };
    py::list given;
    for (int k = 1; k < length(arguments); ++k) given.append(argument(k));
    std::vector<c10::IValue> results;
    for (py::handle result : argument(0)(given)) results.push_back(from_python(result));
    return results;
  };
}

}  // namespace ferrite
