#pragma once
#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>

#include <array>

#include "types/device.h"
#include "types/dtype.h"

namespace ferrite {

/// In the order of DType.
inline constexpr auto kScalarTypes = std::to_array(
    {c10::kBool, c10::kByte, c10::kUInt16, c10::kUInt32, c10::kUInt64, c10::kChar, c10::kShort, c10::kInt, c10::kLong,
     c10::kHalf, c10::kBFloat16, c10::kFloat, c10::kDouble, c10::kFloat8_e4m3fn, c10::kFloat8_e5m2});
static_assert(kScalarTypes.size() == static_cast<size_t>(DType::other));

inline c10::ScalarType to_torch(DType dtype) { return kScalarTypes.at(static_cast<size_t>(dtype)); }

inline c10::Device to_torch(Device device) {
  return device.kind == DeviceKind::cpu ? c10::Device(c10::kCPU)
                                        : c10::Device(c10::kCUDA, static_cast<c10::DeviceIndex>(device.index));
}

}  // namespace ferrite
