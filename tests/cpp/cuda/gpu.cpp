#include <map>
#include <thread>

#include "cuda/machine.h"
#include "cuda/schedule.h"
#include "kernel/text.h"
#include "runtime/cuda_driver.h"
#include "runtime/loaded_kernel.h"
#include "support/parallel.h"

namespace ferrite::cuda {
namespace {

class Gpu final : public Machine {
 public:
  explicit Gpu(const CudaDeviceFacts& facts) : architecture_((10 * facts.major) + facts.minor) {}

  [[nodiscard]] int major() const override { return architecture_ / 10; }

  void build(const std::vector<std::string>& recipes) override {
    for (const std::string& recipe : recipes) kernels_[recipe];
    run_in_parallel(recipes.size(), std::thread::hardware_concurrency(), [&](size_t at) {
      const Recipe parsed = parse_recipe(recipes[at]);
      const std::string code = backend_->build(print_recipe(architecture_, parsed.schedule, to_string(parsed.kernel)));
      kernels_.at(recipes[at]) = load_cuda_kernel(code, 0);
    });
  }

  void run(const Launch& launch) override {
    if (launch.tasks == 0) return;
    const CudaDriver& driver = CudaDriver::get();
    void* context = driver.primary_context(0);
    std::vector<int64_t> arguments = launch.arguments;
    std::vector<int64_t> copies(launch.memory.size());
    for (size_t k = 0; k < copies.size(); ++k) {
      const CudaDriver::ContextScope scope(driver, context);
      driver.call("cuMemAlloc_v2", &copies[k], launch.memory[k].size());
      driver.call("cuMemcpyHtoD_v2", copies[k], launch.memory[k].data(), launch.memory[k].size());
      arguments[k] += copies[k] - reinterpret_cast<int64_t>(launch.memory[k].data());
    }
    // With no context current, as on a new thread.
    kernels_.at(launch.recipe)->launch({.arguments = arguments, .tasks = launch.tasks, .group = launch.group});
    const CudaDriver::ContextScope scope(driver, context);
    driver.call("cuCtxSynchronize");
    for (size_t k = 0; k < copies.size(); ++k) {
      driver.call("cuMemcpyDtoH_v2", launch.memory[k].data(), copies[k], launch.memory[k].size());
      driver.call("cuMemFree_v2", copies[k]);
    }
  }

 private:
  int architecture_;
  std::unique_ptr<Backend> backend_ = h100_backend();
  std::map<std::string, std::unique_ptr<LoadedKernel>> kernels_;
};

}  // namespace

std::unique_ptr<Machine> make_gpu() {
  if (nvrtc_library().empty()) return nullptr;
  try {
    return std::make_unique<Gpu>(describe_cuda_device(0));
  } catch (const Error&) {
    return nullptr;
  }
}

}  // namespace ferrite::cuda
