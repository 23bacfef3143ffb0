#include "bridge/triton_call.h"

#include <ATen/DeviceAccelerator.h>
#include <c10/core/DeviceGuard.h>
#include <pybind11/stl.h>

#include <array>
#include <bit>
#include <map>
#include <memory>
#include <utility>

#include "bridge/python_values.h"
#include "bridge/replay_memory.h"
#include "bridge/triton_plan.h"
#include "compiler/statistics.h"
#include "support/ranges.h"

namespace py = pybind11;

namespace ferrite {
namespace {

/// Triton compiles a kernel apart for addresses and integers that this divides.
constexpr int64_t kDivisor = 16;
/// An autotuner may have a choice for each size.
constexpr size_t kMostPlans = 1024;

py::object helper(const char* name) { return py::module_::import("ferrite._triton_launch").attr(name); }

/// Equal for values that Triton launches alike.
int64_t class_of(const c10::IValue& value, bool is_tuning_key) {
  if (value.isTensor()) return std::bit_cast<int64_t>(value.toTensor().const_data_ptr()) % kDivisor;
  if (value.isDouble()) return is_tuning_key ? std::bit_cast<int64_t>(value.toDouble()) : 0;
  const int64_t integer = value.toScalar().toLong();
  if (is_tuning_key || integer == 1) return integer;
  return (integer % kDivisor == 0 ? 2 : 0) + (std::in_range<int32_t>(integer) ? 4 : 0);
}

/// The GIL guards its members.
class TritonSite {
 public:
  /// Launches through Triton and returns null, or else returns how to launch.
  std::shared_ptr<const TritonPlan> launch_or_plan(const c10::IValue& call, const std::vector<c10::IValue>& values) {
    const py::gil_scoped_acquire with_gil;
    if (!tuning_keys_) tuning_keys_ = helper("find_tuning_keys")(to_python(call)).cast<std::vector<bool>>();
    std::vector<int64_t> key;
    for (bool is_tuning_key : *tuning_keys_) key.push_back(class_of(values[key.size()], is_tuning_key));
    const bool is_on_gpu =
        std::ranges::all_of(values, [](auto& it) { return !it.isTensor() || it.toTensor().is_cuda(); });
    key.push_back(is_on_gpu ? at::accelerator::getDeviceIndex() : -1);
    if (const auto found = plans_.find(key); found != plans_.end() && !triton_has_launch_hooks()) return found->second;

    // Python could let other threads in, or run a finalizer whose work the graph would take.
    check(!ReplayMemory::is_recording(), "only Triton itself can make one of its launches");
    const py::object made = helper("launch")(to_python(call), mapped(values, to_python));
    update_statistics([](Statistics& all) { ++all.events["triton_python_launches"]; });
    if (plans_.size() == kMostPlans) plans_.clear();
    if (!made.is_none() && is_on_gpu && made.cast<const TritonPlan&>().fits_function())
      plans_.emplace(key, std::make_shared<TritonPlan>(made.cast<TritonPlan>()));
    return nullptr;
  }

 private:
  std::optional<std::vector<bool>> tuning_keys_;
  std::map<std::vector<int64_t>, std::shared_ptr<const TritonPlan>> plans_;
};

}  // namespace

BoundCall bind_triton_call(const Callee& callee) {
  return [arguments = callee.arguments, site = std::make_shared<TritonSite>()](std::span<c10::IValue* const> operands,
                                                                               const Registers& registers) {
    const auto value_of = [&](const auto& argument) { return plain_value(argument, operands, registers); };
    const std::vector<c10::IValue> values = mapped(std::span(arguments).subspan(1), value_of);
    const auto on_gpu = std::ranges::find_if(values, [](auto& it) { return it.isTensor() && it.toTensor().is_cuda(); });
    c10::OptionalDeviceGuard guard;
    if (on_gpu != values.end()) guard.reset_device(on_gpu->toTensor().device());
    if (const auto plan = site->launch_or_plan(value_of(arguments[0]), values)) plan->launch(values);
    return std::vector<c10::IValue>();
  };
}

bool triton_has_launch_hooks() {
  // It runs no bytecode, and so keeps the GIL during a recording.
  const py::gil_scoped_acquire with_gil;
  const py::object knobs = py::module_::import("triton.knobs").attr("runtime");
  return std::ranges::any_of(std::array{"launch_enter_hook", "launch_exit_hook"}, [&](const char* name) {
    const py::object hook = knobs.attr(name);
    return bool(py::bool_(py::getattr(hook, "calls", hook)));
  });
}

}  // namespace ferrite
