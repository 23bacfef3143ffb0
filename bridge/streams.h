#pragma once
#include <c10/core/Stream.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include "bridge/scalar_types.h"

namespace ferrite {

inline c10::Stream current_stream(Device device) {
  return c10::impl::getDeviceGuardImpl(c10::kCUDA)->getStream(to_torch(device));
}

}  // namespace ferrite
