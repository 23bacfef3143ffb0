#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <limits>
#include <mutex>
#include <numeric>
#include <string_view>
#include <system_error>
#include <tuple>
#include <vector>

#include "program/cpu_code.h"
#include "runtime/cpu_helpers.h"
#include "runtime/loaded_kernel.h"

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
  constexpr size_t kHugePage = size_t{2} << 20U;
  thread_local const Pages pages = [] {
    Pages mapped = map_pages(kWorkspaceBytes + kHugePage);
    madvise(mapped.get(), kWorkspaceBytes + kHugePage, MADV_HUGEPAGE);
    return mapped;
  }();
  void* start = pages.get();
  size_t room = pages.get_deleter().bytes;
  return std::align(kHugePage, kWorkspaceBytes, start, room);
}

class CpuKernel final : public LoadedKernel {
 public:
  CpuKernel(std::string_view image, const CpuHelpers& helpers) : pages_(map(image)), helpers_(&helpers) {}

  void launch(const LaunchRequest& request) const override { run_all({&request, 1}, {&request.tasks, 1}); }

  void launch_batch(std::span<const LaunchRequest> requests) const override {
    std::vector<int64_t> ends(requests.size());
    std::transform_inclusive_scan(requests.begin(), requests.end(), ends.begin(), std::plus(),
                                  [](const LaunchRequest& request) { return request.tasks; });
    run_all(requests, ends);
  }

 private:
  static constexpr int64_t kNone = std::numeric_limits<int64_t>::max();

  /// The tasks of all requests are numbered through, and `ends` says where those of each end.
  struct Work {
    CpuEntry entry;
    const CpuHelpers* helpers;
    std::span<const LaunchRequest> requests;
    std::span<const int64_t> ends;
    std::mutex mutex;
    int64_t failed_range = kNone;
    size_t failed_request = 0;
    IndexFault fault{};
  };

  void run_all(std::span<const LaunchRequest> requests, std::span<const int64_t> ends) const {
    Work work{
        .entry = reinterpret_cast<CpuEntry>(pages_.get()), .helpers = helpers_, .requests = requests, .ends = ends};
    const int64_t group = std::ranges::min(requests, {}, &LaunchRequest::group).group;
    if (ends.back() <= group) {
      run(0, ends.back(), &work);
    } else {
      requests.front().parallel_for(0, ends.back(), group, run, &work);
    }
    if (work.failed_range == kNone) return;
    throw IndexError(format("index {} is out of bounds for a dimension of size {}", work.fault.index, work.fault.limit),
                     work.fault, work.failed_request);
  }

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

  static void run(int64_t begin, int64_t end, void* context) {
    Work& work = *static_cast<Work*>(context);
    for (size_t k = std::ranges::upper_bound(work.ends, begin) - work.ends.begin(); begin < end;
         begin = work.ends[k++]) {
      const int64_t first = work.ends[k] - work.requests[k].tasks;
      IndexFault fault{};
      if (work.entry(work.requests[k].arguments.data(), work.helpers, begin - first,
                     std::min(end, work.ends[k]) - first, &fault, own_workspace()) == 0)
        continue;
      // The earliest range is reported, whichever thread comes first.
      const std::scoped_lock lock(work.mutex);
      if (begin < work.failed_range)
        std::tie(work.failed_range, work.failed_request, work.fault) = std::tie(begin, k, fault);
      return;
    }
  }

  Pages pages_;
  const CpuHelpers* helpers_;
};

}  // namespace

std::unique_ptr<LoadedKernel> load_cpu_kernel(const std::string& code) {
  CpuCodeHeader header;
  check(code.size() > sizeof header, "{} bytes are too few for a CPU kernel", code.size());
  std::memcpy(&header, code.data(), sizeof header);
  check(header.magic == CpuCodeHeader::kMagic && header.instruction_set <= InstructionSet::neon,
        "this is no CPU kernel of this version of Ferrite");
  check(host_supports(header.instruction_set), "the kernel was compiled for {}, which this processor lacks",
        header.instruction_set);
  return std::make_unique<CpuKernel>(std::string_view(code).substr(sizeof header), cpu_helpers(header.instruction_set));
}

}  // namespace ferrite
