#include "compiler/statistics.h"

#include <mutex>

namespace ferrite {

void update_statistics(const std::function<void(Statistics&)>& update) {
  static std::mutex mutex;
  static Statistics counters;
  const std::scoped_lock lock(mutex);
  update(counters);
}

Statistics statistics() {
  Statistics copy;
  update_statistics([&](const Statistics& counters) { copy = counters; });
  return copy;
}

}  // namespace ferrite
