#pragma once
#include <ATen/core/Tensor.h>

namespace ferrite {

/// Fresh memory costs a fault for each page, which takes longer than most kernels take to fill it.
void prefer_huge_pages(void* start, size_t bytes);

/// Unlike `at::empty`, it launches nothing under `torch.use_deterministic_algorithms`, and replay counts on that.
at::Tensor allocate_tensor(at::IntArrayRef sizes, at::IntArrayRef strides, c10::ScalarType dtype, c10::Device device);

}  // namespace ferrite
