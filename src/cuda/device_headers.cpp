#include "cuda/device_headers.h"

#include <array>

namespace ferrite::cuda {

std::span<const DeviceHeader> device_headers() {
  static constexpr auto kHeaders = std::to_array<DeviceHeader>({
#include "device_headers.inc"
  });
  return kHeaders;
}

}  // namespace ferrite::cuda
