#include "cuda/cuda_backend.h"

#include <mutex>
#include <optional>
#include <utility>

#include "cuda/emitter.h"
#include "cuda/nvrtc.h"
#include "cuda/schedule.h"
#include "cuda/variants.h"
#include "support/error.h"

namespace ferrite {
namespace {

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(CudaTarget target) : target_(std::move(target)) {}

  [[nodiscard]] std::string build(const std::string& recipe) const override {
    const cuda::Recipe parsed = cuda::parse_recipe(recipe);
    return nvrtc().compile(cuda::emit_source(parsed.kernel, parsed.schedule), parsed.architecture).cubin;
  }

  [[nodiscard]] Listing listing(const std::string& recipe) const override {
    const cuda::Recipe parsed = cuda::parse_recipe(recipe);
    return {.text = cuda::emit_source(parsed.kernel, parsed.schedule), .file_extension = "cu", .comment_marker = "//"};
  }

 private:
  [[nodiscard]] std::vector<KernelVariant> list_variants(const Kernel& kernel, Launches launches) const override {
    return cuda::list_variants(kernel, launches, (10 * target_.major) + target_.minor, target_.multiprocessors);
  }

  // Opened late, so that a run from the cache does without it.
  const cuda::Nvrtc& nvrtc() const {
    const std::scoped_lock lock(mutex_);
    if (!nvrtc_) nvrtc_.emplace(target_.nvrtc_library);
    return *nvrtc_;
  }

  CudaTarget target_;
  mutable std::mutex mutex_;
  mutable std::optional<cuda::Nvrtc> nvrtc_;
};

}  // namespace

std::unique_ptr<Backend> make_cuda_backend(CudaTarget target) {
  check(target.major >= 8, "Ferrite needs a GPU of compute capability 8.0 or later, and this one has {}.{}",
        target.major, target.minor);
  return std::make_unique<CudaBackend>(std::move(target));
}

}  // namespace ferrite
