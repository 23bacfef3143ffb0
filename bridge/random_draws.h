#pragma once
#include <cstdint>
#include <map>

#include "runtime/host.h"

namespace ferrite {

/// Gives one run its random states, from PyTorch's default generators.
class RandomDraws {
 public:
  RandomState next(Device device);

 private:
  RandomState next_in_capture(Device device);

  std::map<Device, int64_t> offset_addresses_;
  int64_t captured_draws_ = 0;
};

}  // namespace ferrite
