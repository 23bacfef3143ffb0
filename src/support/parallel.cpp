#include "support/parallel.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

namespace ferrite {

void run_in_parallel(size_t count, size_t threads, const std::function<void(size_t)>& task) {
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    try {
      for (size_t i = next++; i < count; i = next++) task(i);
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> helpers;
  for (size_t i = 1; i < std::min(count, threads); ++i) helpers.push_back(std::async(std::launch::async, work));
  work();
  for (auto& helper : helpers) helper.get();
}

}  // namespace ferrite
