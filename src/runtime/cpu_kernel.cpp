#include <sys/mman.h>

#include <cerrno>
#include <cstring>
#include <limits>
#include <mutex>
#include <string_view>
#include <system_error>

#include "program/cpu_code.h"
#include "runtime/cpu_helpers.h"
#include "runtime/loaded_kernel.h"

namespace ferrite {
namespace {

class CpuKernel final : public LoadedKernel {
 public:
  CpuKernel(std::string_view image, const CpuHelpers& helpers) : pages_(map(image)), helpers_(&helpers) {}

  void launch(const LaunchRequest& request) const override {
    Launch launch{
        .entry = reinterpret_cast<CpuEntry>(pages_.get()), .arguments = request.arguments.data(), .helpers = helpers_};
    if (request.tasks <= request.group) {
      run(0, request.tasks, &launch);
    } else {
      request.parallel_for(0, request.tasks, request.group, run, &launch);
    }
    if (launch.failed_range != kNone) {
      throw IndexError(
          format("index {} is out of bounds for a dimension of size {}", launch.fault.index, launch.fault.limit));
    }
  }

 private:
  static constexpr int64_t kNone = std::numeric_limits<int64_t>::max();

  struct Launch {
    CpuEntry entry;
    const int64_t* arguments;
    const CpuHelpers* helpers;
    std::mutex mutex;
    int64_t failed_range = kNone;
    IndexFault fault{};
  };

  struct Unmap {
    size_t bytes;
    void operator()(void* address) const { munmap(address, bytes); }
  };
  using Pages = std::unique_ptr<void, Unmap>;

  /// The pages are never writable and executable at once.
  static Pages map(std::string_view image) {
    const auto reason = [] { return std::generic_category().message(errno); };
    void* start = mmap(nullptr, image.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) fail("cannot map {} bytes for a CPU kernel: {}", image.size(), reason());
    Pages pages(start, Unmap{image.size()});
    std::memcpy(start, image.data(), image.size());
    if (mprotect(start, image.size(), PROT_READ | PROT_EXEC) != 0)
      fail("cannot make a CPU kernel executable: {}", reason());
    __builtin___clear_cache(static_cast<char*>(start), static_cast<char*>(start) + image.size());
    return pages;
  }

  static void run(int64_t begin, int64_t end, void* context) {
    Launch& launch = *static_cast<Launch*>(context);
    IndexFault fault{};
    if (launch.entry(launch.arguments, launch.helpers, begin, end, &fault) == 0) return;
    // The earliest range is reported, whichever thread comes first.
    const std::scoped_lock lock(launch.mutex);
    if (begin < launch.failed_range) {
      launch.failed_range = begin;
      launch.fault = fault;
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
