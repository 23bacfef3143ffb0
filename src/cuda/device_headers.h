#pragma once
#include <span>

namespace ferrite::cuda {

struct DeviceHeader {
  const char* name;
  const char* text;
};

/// The files of cuda/device, which generated kernels include.
std::span<const DeviceHeader> device_headers();

}  // namespace ferrite::cuda
