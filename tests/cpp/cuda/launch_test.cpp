#include <optional>
#include <thread>

#include "cuda/machine.h"
#include "kernel/text.h"
#include "runtime/cuda_driver.h"
#include "runtime/loaded_kernel.h"

namespace ferrite::cuda {
namespace {

/// A counter on device 0, and a kernel that adds its last argument to it.
class Launches : public testing::Test {
 protected:
  void SetUp() override {
    if (!make_gpu()) GTEST_SKIP() << "there is no GPU, or no NVRTC";
    scope_.emplace(CudaDriver::get(), CudaDriver::get().primary_context(0));
    call("cuMemAlloc_v2", &counter_, sizeof(int64_t));
    call("cuMemsetD8_v2", counter_, uint8_t{0}, sizeof(int64_t));
    call("cuStreamCreate", &stream_, 0U);
  }

  template <class... Arguments>
  static void call(const char* name, Arguments... arguments) {
    CudaDriver::get().call(name, arguments...);
  }

  /// Builds, loads, launches and destroys the kernel.
  void add(int64_t amount, int argument_count = 1) const {
    const auto [major, minor, multiprocessors] = describe_cuda_device(0);
    const auto backend = make_cuda_backend({major, minor, multiprocessors, nvrtc_library()});
    const KernelVariant variant =
        backend
            ->schedule(parse_kernel(format(R"(
      kernel buffers [out i64] sizes 0 arguments [{}] outer [] inner [] {{
        %0: i64 = load b0[0]
        %1: i64 = argument a{}
        %2: i64 = add %0, %1
        store b0[0], %2
      }})",
                                           join(std::vector(argument_count, DType::i64)), argument_count - 1)))
            .front();
    std::vector<int64_t> arguments(1 + argument_count);
    arguments.front() = counter_;
    arguments.back() = amount;
    load_cuda_kernel(backend->build(variant.recipe), 0)
        ->launch({.arguments = arguments, .tasks = 1, .group = variant.group.constant(), .stream = stream_});
  }

  [[nodiscard]] int64_t total() const {
    int64_t value = 0;
    call("cuStreamSynchronize", stream_);
    call("cuMemcpyDtoH_v2", &value, counter_, sizeof(value));
    return value;
  }

  [[nodiscard]] void* stream() const { return stream_; }

 private:
  std::optional<CudaDriver::ContextScope> scope_;
  int64_t counter_ = 0;
  void* stream_ = nullptr;
};

TEST_F(Launches, WorkFromAThreadWithNoContext) {
  std::thread([&] { add(5); }).join();
  EXPECT_EQ(total(), 5);
}

TEST_F(Launches, TakeHundredsOfArguments) {
  add(7, 300);
  EXPECT_EQ(total(), 7);
}

TEST_F(Launches, CanBeCapturedAndReplayedAfterTheKernelIsDestroyed) {
  constexpr int kGlobalMode = 0;
  void* graph = nullptr;
  void* executable = nullptr;
  call("cuStreamBeginCapture_v2", stream(), kGlobalMode);
  add(3, 2);
  call("cuStreamEndCapture", stream(), &graph);
  EXPECT_EQ(total(), 0);
  call("cuGraphInstantiateWithFlags", &executable, graph, uint64_t{0});
  call("cuGraphLaunch", executable, stream());
  call("cuGraphLaunch", executable, stream());
  EXPECT_EQ(total(), 6);
}

}  // namespace
}  // namespace ferrite::cuda
