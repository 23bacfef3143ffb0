#pragma once
#include <ATen/core/ivalue.h>
#include <pybind11/pybind11.h>

#include <cstdint>
#include <span>
#include <vector>

namespace ferrite {

/// One parameter of a kernel that Triton has compiled.
struct TritonParameter {
  enum class Kind : uint8_t { address, integer, real, tensor_map, size, stride, scratch };
  Kind kind;
  size_t bytes;
  int position;  // among the call's values, or negative for `constant`
  c10::IValue constant;
  /// A dimension; or a tensor map's data type, swizzle and block shape.
  std::vector<int64_t> details;
};

/// How to launch one compiled kernel for a call's values. See python/ferrite/_triton_launch.py.
struct TritonPlan {
  c10::IValue owner;  // of the function
  void* function;
  unsigned threads;
  unsigned shared_bytes;
  int64_t scratch_bytes;  // for each block
  int grid_position;
  std::vector<TritonParameter> parameters;

  /// Whether the function has just these parameters. How Triton passes its arguments is no stable interface.
  [[nodiscard]] bool fits_function() const;
  /// On the current stream of the current device.
  void launch(std::span<const c10::IValue> values) const;
};

void define_triton_plans(pybind11::module_& module);

}  // namespace ferrite
