#include "bridge/triton_plan.h"

#include <ATen/DeviceAccelerator.h>
#include <ATen/ops/empty.h>
#include <pybind11/stl.h>

#include <array>
#include <bit>
#include <limits>
#include <ranges>

#include "bridge/python_values.h"
#include "bridge/streams.h"
#include "runtime/cuda_driver.h"
#include "support/ranges.h"

namespace py = pybind11;

namespace ferrite {
namespace {

using Kind = TritonParameter::Kind;

/// Has room for any parameter, of which a CUtensorMap is the largest. A smaller one is the low bytes of the first word.
struct alignas(128) Cell {
  std::array<int64_t, 16> words;
};

/// The driver counts dimensions from the fastest, and leaves that one's stride out.
void encode_tensor_map(Cell& map, const at::Tensor& tensor, std::span<const int64_t> details) {
  static const auto kEncode = CudaDriver::get()
                                  .bind<Cell*, int, unsigned, const void*, const int64_t*, const int64_t*,
                                        const uint32_t*, const uint32_t*, int, int, int, int>("cuTensorMapEncodeTiled");
  constexpr int kPromoteToLines = 2;
  constexpr size_t kMostDimensions = 5;
  std::array<int64_t, kMostDimensions> sizes{};
  std::array<int64_t, kMostDimensions> strides{};
  std::array<uint32_t, kMostDimensions> block{};
  constexpr std::array<uint32_t, kMostDimensions> kSteps{1, 1, 1, 1, 1};
  check(tensor.stride(-1) == 1, "a TMA descriptor needs a tensor whose last dimension is contiguous");
  for (int64_t d = 0; d < tensor.dim(); ++d) {
    sizes.at(d) = tensor.size(-1 - d);
    block.at(d) = details[details.size() - 1 - d];
    if (d > 0) strides.at(d - 1) = tensor.stride(-1 - d) * static_cast<int64_t>(tensor.itemsize());
  }
  kEncode(&map, static_cast<int>(details[0]), tensor.dim(), tensor.const_data_ptr(), sizes.data(), strides.data(),
          block.data(), kSteps.data(), 0, static_cast<int>(details[1]), kPromoteToLines, 0);
}

int64_t word_of(const TritonParameter& parameter, const c10::IValue& value) {
  if (parameter.kind == Kind::address) return std::bit_cast<int64_t>(value.toTensor().data_ptr());
  if (parameter.kind == Kind::size) return value.toTensor().size(parameter.details[0]);
  if (parameter.kind == Kind::stride) return value.toTensor().stride(parameter.details[0]);
  if (parameter.kind == Kind::integer) return value.toScalar().toLong();
  const double real = value.toScalar().toDouble();
  return parameter.bytes == sizeof(float) ? std::bit_cast<uint32_t>(static_cast<float>(real))
                                          : std::bit_cast<int64_t>(real);
}

}  // namespace

bool TritonPlan::fits_function() const {
  const auto size_of = [&](size_t number) -> size_t {
    size_t offset = 0;
    size_t bytes = 0;
    const auto ask = CudaDriver::get().function<void*, size_t, size_t*, size_t*>("cuFuncGetParamInfo");
    return ask(function, number, &offset, &bytes) == 0 ? bytes : 0;
  };
  try {
    return size_of(parameters.size()) == 0 &&
           std::ranges::equal(parameters, sequence(0, length(parameters)), {}, &TritonParameter::bytes, size_of);
  } catch (const Error&) {
    return false;  // a driver from before CUDA 12.4
  }
}

void TritonPlan::launch(std::span<const c10::IValue> values) const {
  std::array<unsigned, 3> grid{};
  int64_t blocks = 1;
  for (size_t axis = 0; axis < grid.size(); ++axis) {
    const int64_t count = values[grid_position + axis].toInt();
    if (count <= 0) return;
    check(count <= std::numeric_limits<int32_t>::max(), "a grid cannot have {} blocks", count);
    blocks *= grid.at(axis) = count;
  }
  const Device device{DeviceKind::cuda, at::accelerator::getDeviceIndex()};
  const CudaDriver::ContextScope scope(CudaDriver::get(), CudaDriver::get().primary_context(device.index));
  const at::Tensor scratch = scratch_bytes > 0
                                 ? at::empty({blocks * scratch_bytes}, at::dtype(at::kByte).device(to_torch(device)))
                                 : at::Tensor();
  std::vector<Cell> cells(parameters.size());
  std::vector<void*> pointers;
  for (const TritonParameter& parameter : parameters) {
    Cell& cell = cells[pointers.size()];
    pointers.push_back(&cell);
    const c10::IValue& value = parameter.position < 0 ? parameter.constant : values[parameter.position];
    if (parameter.kind == Kind::tensor_map) {
      encode_tensor_map(cell, value.toTensor(), parameter.details);
    } else if (parameter.kind != Kind::scratch) {
      cell.words[0] = word_of(parameter, value);
    } else if (scratch.defined()) {
      cell.words[0] = std::bit_cast<int64_t>(scratch.data_ptr());
    }
  }
  GridLaunch{function, grid, threads, pointers.data(), false, shared_bytes}.start(
      current_stream(device).native_handle());
}

void define_triton_plans(py::module_& module) {
  using py::literals::operator""_a;
  py::class_<TritonParameter> parameter(module, "TritonParameter");
  py::enum_<Kind>(parameter, "Kind")
      .value("ADDRESS", Kind::address)
      .value("INTEGER", Kind::integer)
      .value("FLOAT", Kind::real)
      .value("TENSOR_MAP", Kind::tensor_map)
      .value("SIZE", Kind::size)
      .value("STRIDE", Kind::stride)
      .value("SCRATCH", Kind::scratch);
  parameter.def(py::init([](Kind kind, size_t bytes, int position, py::handle constant, std::vector<int64_t> details) {
                  return TritonParameter{kind, bytes, position, from_python(constant), std::move(details)};
                }),
                "kind"_a, "bytes"_a, "position"_a = -1, "constant"_a = 0, "details"_a = std::vector<int64_t>());
  py::class_<TritonPlan>(module, "TritonPlan")
      .def(py::init([](py::handle owner, uint64_t function, unsigned threads, unsigned shared_bytes,
                       int64_t scratch_bytes, int grid_position, std::vector<TritonParameter> parameters) {
             return TritonPlan{from_python(owner), std::bit_cast<void*>(function), threads, shared_bytes, scratch_bytes,
                               grid_position,      std::move(parameters)};
           }),
           py::kw_only(), "owner"_a, "function"_a, "threads"_a, "shared_bytes"_a, "scratch_bytes"_a, "grid_position"_a,
           "parameters"_a);
}

}  // namespace ferrite
