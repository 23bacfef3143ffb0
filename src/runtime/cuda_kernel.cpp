#include <array>
#include <limits>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "program/launch_table.h"
#include "runtime/cuda_driver.h"
#include "runtime/loaded_kernel.h"
#include "support/hash.h"

namespace ferrite {
namespace {

constexpr size_t kInlineArguments = 64;

/// Code stays loaded until the process ends. A queued launch, or a CUDA graph that the user captured, may need it at
/// any later time, and nothing tells us when the last such graph is gone. Equal code is loaded once, which bounds the
/// cost at a few kilobytes for each distinct kernel.
void* load_function(const CudaDriver& driver, const std::string& code, void* context) {
  struct Loaded {
    std::mutex mutex;
    std::map<std::pair<void*, std::string>, void*> functions;
  };
  static auto* const loaded = new Loaded;
  std::pair key(context, digest(code));
  const std::scoped_lock lock(loaded->mutex);
  void*& function = loaded->functions[std::move(key)];
  if (function != nullptr) return function;
  const CudaDriver::ContextScope scope(driver, context);
  const CudaDriver::RelaxedCapture relaxed(driver);
  void* module = nullptr;
  driver.call("cuModuleLoadData", &module, static_cast<const void*>(code.data()));
  driver.call("cuModuleGetFunction", &function, module, "ferrite_kernel");
  return function;
}

class CudaKernel final : public LoadedKernel {
 public:
  CudaKernel(const CudaDriver& driver, const std::string& code, int device)
      : driver_(&driver),
        context_(driver.primary_context(device)),
        function_(load_function(driver, code, context_)),
        starts_early_(describe_cuda_device(device).major >= 9) {}

  void launch(const LaunchRequest& request) const override {
    const size_t count = request.arguments.size();
    std::array<void*, kInlineArguments> few;  // NOLINT(*-member-init): filled as far as it is read
    std::vector<void*> many(count > kInlineArguments ? count : 0);
    void** parameters = many.empty() ? few.data() : many.data();
    for (size_t i = 0; i < count; ++i) parameters[i] = &request.arguments[i];
    start(request.tasks, request, parameters);
  }

  void launch_batch(std::span<const LaunchRequest> requests) const override {
    for (auto next = requests.begin(); next != requests.end();) {
      LaunchTable table;
      for (; next != requests.end() && (table.blocks() == 0 || table.has_room_for(next->arguments, next->tasks));
           ++next)
        table.add(next->arguments, next->tasks);
      void* parameter = table.words().data();
      start(table.blocks(), requests.front(), &parameter);
    }
  }

 private:
  void start(int64_t blocks, const LaunchRequest& like, void** parameters) const {
    check(blocks <= std::numeric_limits<int32_t>::max(), "a grid cannot have {} blocks", blocks);
    const CudaDriver::ContextScope scope(*driver_, context_);
    const GridLaunch launch{
        function_, {static_cast<unsigned>(blocks), 1, 1}, static_cast<unsigned>(like.group), parameters, starts_early_};
    like.detour != nullptr ? (*like.detour)(launch) : launch.start(like.stream);
  }

  const CudaDriver* driver_;
  void* context_;
  void* function_;
  bool starts_early_;
};

}  // namespace

std::unique_ptr<LoadedKernel> load_cuda_kernel(const std::string& code, int device) {
  return std::make_unique<CudaKernel>(CudaDriver::get(), code, device);
}

}  // namespace ferrite
