#include "bridge/recorder.h"

#include <ATen/SequenceNumber.h>
#include <ATen/ThreadLocalState.h>
#include <ATen/autocast_mode.h>
#include <c10/util/ScopeExit.h>
#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/python_variable.h>
#include <torch/csrc/utils/pybind.h>
#include <torch/csrc/utils/python_symnode.h>

#include <map>
#include <unordered_map>

#include "bridge/graph_builder.h"
#include "support/error.h"
#include "support/ranges.h"

namespace py = pybind11;

namespace ferrite {
namespace {

/// Tensors of one kind differ only in their data and their offset.
struct Kind {
  py::object example;  // a fake tensor
  Type type;
  c10::ScalarType dtype;
  c10::Device device;
  std::vector<c10::SymInt> sizes;
  std::vector<c10::SymInt> strides;
};
using KindPtr = std::shared_ptr<Kind>;

at::Tensor make_stand_in(const Kind& kind) {
  c10::Storage nothing(c10::Storage::use_byte_size_t(), 0, c10::DataPtr(nullptr, kind.device));
  const c10::DispatchKeySet keys(c10::computeDispatchKey(kind.dtype, c10::kStrided, kind.device));
  auto tensor = c10::make_intrusive<c10::TensorImpl>(std::move(nothing), keys, c10::scalarTypeToTypeMeta(kind.dtype));
  tensor->set_sizes_and_strides(c10::SymIntArrayRef(kind.sizes), kind.strides, c10::SymInt(0));
  // Functionalization then asks the storage for its size, rather than computing it from symbolic sizes.
  tensor->set_python_dispatch(true);
  return at::Tensor(std::move(tensor));
}

/// Calls `work` with autograd and autocast set for tracing, and afterwards restores whatever it has changed of this
/// thread's modes.
py::object run_tracing(const py::function& work) {
  const at::ThreadLocalStateGuard restore{at::ThreadLocalState()};
  const bool needs_gradients = c10::GradMode::is_enabled();
  const c10::InferenceMode no_inference(false);
  c10::AutogradState& autograd = c10::AutogradState::get_tls_state();
  autograd.set_grad_mode(needs_gradients);
  autograd.set_multithreading_enabled(false);
  autograd.set_view_replay_enabled(true);  // else the gradients of views would use `as_strided`

  at::SavedTensorDefaultHooks::set_tracing(true);  // the caller's hooks are for the real tensors

  at::autocast::increment_nesting();
  const auto restore_autocast = c10::make_scope_exit(
      [depth = at::autocast::decrement_nesting(), caches = at::autocast::is_autocast_cache_enabled()] {
        at::autocast::increment_nesting();
        while (at::autocast::decrement_nesting() > depth) {
        }
        at::autocast::clear_cache();
        at::autocast::set_autocast_cache_enabled(caches);
      });
  at::autocast::set_autocast_cache_enabled(false);

  return work();
}

class Recorder {
 public:
  Graph graph;

  /// Later calls come from the user's `location`, and so do the calls that compute their gradients.
  void move_to(std::string location, int checkpoint) {
    source_ = {.location = std::move(location), .checkpoint = checkpoint};
    locations_[at::sequence_number::peek()] = source_.location;
  }

  void name(const at::Tensor& tensor, Handle operand, KindPtr kind) {
    tensors_.insert_or_assign(tensor.unsafeGetTensorImpl(), Named{tensor, operand.value, std::move(kind)});
  }

  at::Tensor stand_in(Handle operand, const KindPtr& kind) {
    at::Tensor tensor = make_stand_in(*kind);
    name(tensor, operand, kind);
    return tensor;
  }

  [[nodiscard]] std::pair<Handle, KindPtr> find(const at::Tensor& tensor) const {
    const Named& named = tensors_.at(tensor.unsafeGetTensorImpl());
    return {{named.value}, named.kind};
  }

  py::object record(py::handle self, py::handle op, const py::tuple& args, const py::dict& kwargs) {
    Key key{self};
    key.add(op.ptr());
    describe(args, key);
    for (const auto& [keyword, value] : kwargs) {
      key.text += keyword.cast<std::string_view>();
      describe(value, key);
    }
    auto known = calls_.find(key.text);
    if (known == calls_.end()) {
      py::object results = self.attr("learn")(op, args, kwargs);
      check(graph.nodes.back().operands == key.operands, "the recorder has lost an operand");
      known = calls_.emplace(std::move(key.text), Call{length(graph.nodes) - 1, std::move(results)}).first;
    } else {
      Node node = graph.nodes[known->second.node];
      std::vector<Type> types =
          mapped(std::exchange(node.results, {}), [&](Value result) { return graph.types[result]; });
      node.operands = std::move(key.operands);
      graph.append(std::move(node), std::move(types));
    }
    Node& node = graph.nodes.back();
    node.source = source_of(node);
    std::span<const Value> values = node.results;
    return with_stand_ins(known->second.results, values);
  }

 private:
  struct Named {
    at::Tensor tensor;  // keeps its address from being used again
    Value value;
    KindPtr kind;
  };
  struct Call {
    int node;
    py::object results;
  };
  struct Key {
    py::handle self;
    std::string text;
    std::vector<Value> operands;

    void add(const void* identity) { text.append(reinterpret_cast<const char*>(&identity), sizeof identity); }
  };

  void describe(py::handle argument, Key& key) {
    if (THPVariable_Check(argument.ptr())) {
      const at::Tensor& tensor = THPVariable_Unpack(argument.ptr());
      if (!tensors_.contains(tensor.unsafeGetTensorImpl())) key.self.attr("adopt")(argument);
      const auto [operand, kind] = find(tensor);
      key.text += 'T';
      key.add(kind.get());
      key.operands.push_back(operand.value);
    } else if (py::isinstance<py::list>(argument) || py::isinstance<py::tuple>(argument)) {
      key.text += '[';
      for (py::handle item : argument) describe(item, key);
      key.text += ']';
    } else {
      const bool is_symbolic =
          torch::is_symint(argument) || torch::is_symfloat(argument) || torch::is_symbool(argument);
      key.text += ' ' + (is_symbolic ? key.self.attr("describe")(argument) : py::repr(argument)).cast<std::string>();
    }
  }

  [[nodiscard]] std::shared_ptr<const Source> source_of(const Node& node) const {
    Source source = source_;
    if (const auto running = torch::autograd::get_current_node()) {
      const auto next = locations_.upper_bound(running->sequence_nr());
      source = {.location = next == locations_.begin() ? "" : std::prev(next)->second};
    }
    source.op = node.name;
    return std::make_shared<const Source>(std::move(source));
  }

  /// Each leaf of `results` takes one of `values`.
  py::object with_stand_ins(py::handle results, std::span<const Value>& values) {
    if (py::isinstance<py::list>(results) || py::isinstance<py::tuple>(results)) {
      py::list items;
      for (py::handle item : results) items.append(with_stand_ins(item, values));
      return py::isinstance<py::list>(results) ? py::object(items) : py::tuple(items);
    }
    if (values.empty()) return py::none();
    const Value value = std::exchange(values, values.subspan(1)).front();
    if (!py::isinstance<Kind>(results)) return py::reinterpret_borrow<py::object>(results);
    return py::cast(stand_in({value}, results.cast<KindPtr>()));
  }

  std::unordered_map<const c10::TensorImpl*, Named> tensors_;
  std::unordered_map<std::string, Call> calls_;
  Source source_;
  std::map<uint64_t, std::string> locations_;  // by the number of the first autograd node that was made there
};

}  // namespace

void define_recorder(py::module_& module) {
  py::class_<Kind, KindPtr>(module, "Kind")
      .def(py::init<py::object, Type, c10::ScalarType, c10::Device, std::vector<c10::SymInt>,
                    std::vector<c10::SymInt>>())
      .def_readonly("example", &Kind::example)
      .def_readonly("type", &Kind::type);

  py::class_<Recorder>(module, "Recorder")
      .def(py::init<>())
      .def_readonly("graph", &Recorder::graph)
      .def("move_to", &Recorder::move_to)
      .def("name", &Recorder::name)
      .def("stand_in", &Recorder::stand_in)
      .def("find", &Recorder::find)
      .def(
          "__torch_dispatch__",
          [](py::handle self, py::handle op, py::handle /*types*/, const py::tuple& args, const py::dict& kwargs) {
            return self.cast<Recorder&>().record(self, op, args, kwargs);
          },
          py::arg("op"), py::arg("types"), py::arg("args"), py::arg("kwargs") = py::dict());
  module.def("run_tracing", &run_tracing);
}

}  // namespace ferrite
