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

Target make_target(Device device, const std::string& cuda_version, bool allows_avx512) {
  if (device.kind == DeviceKind::cuda) {
    const std::string nvrtc_library = "libnvrtc.so." + cuda_version.substr(0, cuda_version.find('.'));
    const CudaDeviceFacts facts = describe_cuda_device(device.index);
    return {cuda_costs(facts.multiprocessors),
            make_cuda_backend({facts.major, facts.minor, facts.multiprocessors, nvrtc_library}),
            format("sm_{}{} x {}, CUDA {}", facts.major, facts.minor, facts.multiprocessors, cuda_version)};
  }
  const std::optional<InstructionSet> set = host_instruction_set(allows_avx512);
  if (!set) fail("this processor has neither AVX2 nor NEON, one of which Ferrite's CPU kernels need");
  const bool has_amx = allows_avx512 && host_has_amx();
  return {cpu_costs(cpu::processor_for(*set), has_amx), make_cpu_backend(*set),
          to_string(*set) + (has_amx ? ", amx" : "")};
}

}  // namespace

const Target& Targets::of(Device device) {
  const std::scoped_lock lock(mutex_);
  auto found = targets_.find(device);
  if (found == targets_.end())
    found = targets_.emplace(device, make_target(device, cuda_version_, allows_avx512_)).first;
  return found->second;
}

std::shared_ptr<const LoadedKernel> Targets::kernel(const KernelRecipe& recipe, const Cache& cache) {
  const Device device = recipe.device;
  const std::pair key(device, digest(recipe.recipe));
  {
    const std::scoped_lock lock(mutex_);
    if (std::shared_ptr<const LoadedKernel> known = kernels_[key].lock()) return known;
  }
  // A recipe names its processor.
  const std::string toolkit = device.kind == DeviceKind::cuda ? cuda_version_ : "";
  const std::string code = cache.find_or_make(format("kernel {}\n{}", toolkit, recipe.recipe), [&] {
    std::string built = of(device).backend->build(recipe.recipe);
    update_statistics([](Statistics& all) { ++all.kernels_compiled; });
    return built;
  });
  std::shared_ptr<const LoadedKernel> loaded =
      device.kind == DeviceKind::cpu ? load_cpu_kernel(code) : load_cuda_kernel(code, device.index);
  const std::scoped_lock lock(mutex_);
  if (kernels_.size() > 2 * live_kernels_) {
    std::erase_if(kernels_, [](const auto& entry) { return entry.second.expired(); });
    live_kernels_ = kernels_.size();
  }
  kernels_[key] = loaded;
  return loaded;
}

}  // namespace ferrite
