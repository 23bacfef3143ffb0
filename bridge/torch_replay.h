#pragma once
#include <ATen/core/ivalue.h>

#include <memory>
#include <vector>

#include "runtime/host.h"

namespace ferrite {

/// For the current stream of `device`, or null if work must be launched plainly now.
std::unique_ptr<ReplayHost> make_replay_host(std::vector<c10::IValue>& slots, int handed_out, Device device);

}  // namespace ferrite
