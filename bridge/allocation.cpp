#include "bridge/allocation.h"

#include <ATen/Context.h>
#include <ATen/EmptyTensor.h>
#include <c10/core/DeviceGuard.h>

namespace ferrite {

at::Tensor allocate_tensor(at::IntArrayRef sizes, at::IntArrayRef strides, c10::ScalarType dtype, c10::Device device) {
  if (device.is_cpu()) return at::detail::empty_strided_cpu(sizes, strides, dtype);
  at::globalContext().lazyInitDevice(c10::kCUDA);
  const c10::DeviceGuard guard(device);
  return at::detail::empty_strided_generic(sizes, strides, at::detail::getCUDAHooks().getCUDADeviceAllocator(),
                                           c10::DispatchKeySet(c10::DispatchKey::CUDA), dtype);
}

}  // namespace ferrite
