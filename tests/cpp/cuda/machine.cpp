#include "cuda/machine.h"

#include <dlfcn.h>

#include "support/ranges.h"

namespace ferrite::cuda {

Launch launch_of(reference::Trial& trial, const KernelVariant& variant) {
  return {
      .recipe = variant.recipe,
      .tasks = trial.evaluate(variant.tasks),
      .group = trial.evaluate(variant.group),
      .arguments = {trial.arguments().begin(), trial.arguments().end()},
      .memory = mapped(sequence(0, length(trial.kernel().buffers)), [&](int k) { return trial.guarded_buffer(k); })};
}

const std::string& nvrtc_library() {
  static const std::string found = [] {
    for (const char* name : {"libnvrtc.so.13", "libnvrtc.so.12"}) {
      if (dlopen(name, RTLD_NOW | RTLD_LOCAL) != nullptr) return name;
    }
    return "";
  }();
  return found;
}

std::unique_ptr<Backend> backend_for(int major, int multiprocessors) {
  return make_cuda_backend(
      {.major = major, .minor = 0, .multiprocessors = multiprocessors, .nvrtc_library = nvrtc_library()});
}

void OnEachMachine::SetUp() {
  machine_ = GetParam() == "gpu" ? make_gpu() : make_simulator();
  if (!machine_) GTEST_SKIP() << "there is no GPU, or no NVRTC";
}

}  // namespace ferrite::cuda
