#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <mutex>
#include <numeric>
#include <optional>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "program/cpu_code.h"
#include "runtime/cpu_helpers.h"
#include "runtime/loaded_kernel.h"
#include "support/ranges.h"

namespace ferrite {
namespace {

struct Unmap {
  size_t bytes;
  void operator()(void* address) const { munmap(address, bytes); }
};
using Pages = std::unique_ptr<void, Unmap>;

std::string last_failure() { return std::generic_category().message(errno); }

Pages map_pages(size_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) fail("cannot map {} bytes for a CPU kernel: {}", bytes, last_failure());
  return {start, Unmap{bytes}};
}

/// It takes no memory until a product touches it. Huge pages spread it evenly over the sets of the cache.
void* own_workspace() {
  thread_local const Pages pages = [] {
    Pages mapped = map_pages(kWorkspaceBytes + kHugePageBytes);
    madvise(mapped.get(), kWorkspaceBytes + kHugePageBytes, MADV_HUGEPAGE);
    return mapped;
  }();
  void* start = pages.get();
  size_t room = pages.get_deleter().bytes;
  return std::align(kHugePageBytes, kWorkspaceBytes, start, room);
}

/// The earliest fault is reported, whichever thread meets one first.
class Faults {
 public:
  void note(size_t launch, int64_t task, const IndexFault& fault) {
    const std::scoped_lock lock(mutex_);
    if (!place_ || std::pair(launch, task) < *place_) {
      place_ = {launch, task};
      fault_ = fault;
    }
  }

  void raise() const {
    if (!place_) return;
    throw IndexError(format("index {} is out of bounds for a dimension of size {}", fault_.index, fault_.limit), fault_,
                     place_->first);
  }

 private:
  std::mutex mutex_;
  std::optional<std::pair<size_t, int64_t>> place_;
  IndexFault fault_{};
};

class CpuKernel final : public LoadedKernel {
 public:
  CpuKernel(const CpuCodeHeader& header, std::string_view image)
      : pages_(map(image)),
        helpers_(&cpu_helpers(header.instruction_set)),
        prefers_long_ranges_(header.prefers_long_ranges) {}

  void launch(const LaunchRequest& request) const override { launch_batch({&request, 1}); }

  /// The tasks of all requests are numbered through.
  void launch_batch(std::span<const LaunchRequest> requests) const override {
    std::vector<int64_t> ends(requests.size());
    std::transform_inclusive_scan(requests.begin(), requests.end(), ends.begin(), std::plus(),
                                  [](const LaunchRequest& request) { return request.tasks; });
    const Job all = job(ends.back(), std::ranges::min(requests, {}, &LaunchRequest::group).group);
    Faults faults;
    run_in_turn({&all, 1}, requests.front().pool, [&](int /*job*/, int64_t begin, int64_t end) {
      for (size_t k = std::ranges::upper_bound(ends, begin) - ends.begin(); begin < end; begin = ends[k++]) {
        const int64_t first = ends[k] - requests[k].tasks;
        if (!run(requests, k, begin - first, std::min(end, ends[k]) - first, faults)) return false;
      }
      return true;
    });
    faults.raise();
  }

  [[nodiscard]] Job job(int64_t tasks, int64_t group) const { return {tasks, group, prefers_long_ranges_}; }

  bool run(std::span<const LaunchRequest> requests, size_t k, int64_t begin, int64_t end, Faults& faults) const {
    IndexFault fault{};
    const auto entry = reinterpret_cast<CpuEntry>(pages_.get());
    if (entry(requests[k].arguments.data(), helpers_, begin, end, &fault, own_workspace()) == 0) return true;
    faults.note(k, begin, fault);
    return false;
  }

 private:
  /// The pages are never writable and executable at once.
  static Pages map(std::string_view image) {
    Pages pages = map_pages(image.size());
    void* start = pages.get();
    std::memcpy(start, image.data(), image.size());
    if (mprotect(start, image.size(), PROT_READ | PROT_EXEC) != 0)
      fail("cannot make a CPU kernel executable: {}", last_failure());
    __builtin___clear_cache(static_cast<char*>(start), static_cast<char*>(start) + image.size());
    return pages;
  }

  Pages pages_;
  const CpuHelpers* helpers_;
  bool prefers_long_ranges_;
};

}  // namespace

void launch_in_turn(std::span<const LoadedKernel* const> kernels, std::span<const LaunchRequest> requests) {
  const auto kernel = [&](int k) -> const CpuKernel& { return dynamic_cast<const CpuKernel&>(*kernels[k]); };
  std::vector<Job> jobs;
  for (const LaunchRequest& request : requests) jobs.push_back(kernel(length(jobs)).job(request.tasks, request.group));
  Faults faults;
  run_in_turn(jobs, requests.front().pool,
              [&](int k, int64_t begin, int64_t end) { return kernel(k).run(requests, k, begin, end, faults); });
  faults.raise();
}

std::unique_ptr<LoadedKernel> load_cpu_kernel(const std::string& code) {
  CpuCodeHeader header;
  check(code.size() > sizeof header, "{} bytes are too few for a CPU kernel", code.size());
  std::memcpy(&header, code.data(), sizeof header);
  check(header.magic == CpuCodeHeader::kMagic && header.instruction_set <= InstructionSet::neon,
        "this is no CPU kernel of this version of Ferrite");
  check(host_supports(header.instruction_set), "the kernel was compiled for {}, which this processor lacks",
        header.instruction_set);
  return std::make_unique<CpuKernel>(header, std::string_view(code).substr(sizeof header));
}

}  // namespace ferrite
