#include "bridge/allocation.h"

#include <ATen/Context.h>
#include <ATen/EmptyTensor.h>
#include <c10/core/DeviceGuard.h>
#include <sys/mman.h>

#include <memory>

#include "program/cpu_code.h"

namespace ferrite {

void prefer_huge_pages(void* start, size_t bytes) {
  if (bytes >= 2 * kHugePageBytes && std::align(kHugePageBytes, kHugePageBytes, start, bytes) != nullptr)
    madvise(start, bytes / kHugePageBytes * kHugePageBytes, MADV_HUGEPAGE);
}

at::Tensor allocate_tensor(at::IntArrayRef sizes, at::IntArrayRef strides, c10::ScalarType dtype, c10::Device device) {
  if (device.is_cpu()) {
    at::Tensor tensor = at::detail::empty_strided_cpu(sizes, strides, dtype);
    prefer_huge_pages(tensor.mutable_data_ptr(), tensor.storage().nbytes());
    return tensor;
  }
  at::globalContext().lazyInitDevice(c10::kCUDA);
  const c10::DeviceGuard guard(device);
  return at::detail::empty_strided_generic(sizes, strides, at::detail::getCUDAHooks().getCUDADeviceAllocator(),
                                           c10::DispatchKeySet(c10::DispatchKey::CUDA), dtype);
}

}  // namespace ferrite
