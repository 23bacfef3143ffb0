#include "compiler/targets.h"

#include "compiler/statistics.h"
#include "cpu/costs.h"
#include "cpu/cpu_backend.h"
#include "cuda/costs.h"
#include "cuda/cuda_backend.h"
#include "runtime/cuda_driver.h"
#include "support/hash.h"

namespace ferrite {
namespace {

Target make_target(Device device, const std::string& nvrtc_library) {
  if (device.kind == DeviceKind::cuda) {
    const CudaDeviceFacts facts = describe_cuda_device(device.index);
    return {cuda_costs(facts.multiprocessors),
            make_cuda_backend({facts.major, facts.minor, facts.multiprocessors, nvrtc_library})};
  }
  const std::optional<InstructionSet> set = host_instruction_set();
  if (!set) fail("this processor has neither AVX2 nor NEON, one of which Ferrite's CPU kernels need");
  return {kCpuCosts, make_cpu_backend(*set)};
}

}  // namespace

const Target& Targets::of(Device device) {
  const std::scoped_lock lock(mutex_);
  auto found = targets_.find(device);
  if (found == targets_.end()) found = targets_.emplace(device, make_target(device, nvrtc_library_)).first;
  return found->second;
}

std::shared_ptr<const LoadedKernel> Targets::kernel(const KernelRecipe& recipe) {
  const Device device = recipe.device;
  const std::pair key(device, digest(recipe.recipe));
  {
    const std::scoped_lock lock(mutex_);
    if (std::shared_ptr<const LoadedKernel> known = kernels_[key].lock()) return known;
  }
  const std::string code = of(device).backend->build(recipe.recipe);
  std::shared_ptr<const LoadedKernel> loaded =
      device.kind == DeviceKind::cpu ? load_cpu_kernel(code) : load_cuda_kernel(code, device.index);
  update_statistics([](Statistics& all) { ++all.kernels_compiled; });
  const std::scoped_lock lock(mutex_);
  kernels_[key] = loaded;
  return loaded;
}

}  // namespace ferrite
