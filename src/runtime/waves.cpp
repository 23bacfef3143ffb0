#include "runtime/waves.h"

#include <algorithm>
#include <utility>

namespace ferrite {
namespace {

constexpr int kWidestWave = 4;

bool conflict(const Touch& a, const Touch& b) {
  const auto end = [](const Touch& touch) { return touch.memory.address + touch.memory.bytes; };
  return (a.is_written || b.is_written) && std::max(a.memory.address, b.memory.address) < std::min(end(a), end(b));
}

}  // namespace

void Waves::announce(const std::optional<std::vector<Touch>>& touches) {
  for (CudaGraph::Node node : capture_->tips()) {
    if (!earlier_.contains(node)) current_.insert(node);
  }
  if (!touches || !has_room_for(*touches)) {
    if (!current_.empty()) earlier_ = std::exchange(current_, {});
    touched_.clear();
    room_ = touches ? kWidestWave : 1;
  }
  --room_;
  if (touches) touched_.insert(touched_.end(), touches->begin(), touches->end());
  capture_->set_tips({earlier_.begin(), earlier_.end()});
}

bool Waves::has_room_for(const std::vector<Touch>& touches) const {
  return room_ > 0 && std::ranges::none_of(touches, [&](const Touch& next) {
           return std::ranges::any_of(touched_, [&](const Touch& other) { return conflict(next, other); });
         });
}

}  // namespace ferrite
