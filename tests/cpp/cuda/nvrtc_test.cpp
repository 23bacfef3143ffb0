#include "cuda/nvrtc.h"

#include <thread>

#include "cuda/machine.h"
#include "cuda/model_kernels.h"
#include "kernel/text.h"
#include "support/error.h"
#include "support/parallel.h"

namespace ferrite::cuda {
namespace {

class Compilation : public testing::Test {
 protected:
  void SetUp() override {
    if (nvrtc_library().empty()) GTEST_SKIP() << "there is no NVRTC";
  }
};

std::string message_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST_F(Compilation, ModelKernelsStayInRegisters) {
  const Nvrtc nvrtc(nvrtc_library());
  for (const reference::Case& each : models::at_full_size()) {
    for (const int major : {8, 9}) {
      const std::unique_ptr<Backend> backend = backend_for(major);
      const std::string source = backend->listing(backend->schedule(parse_kernel(each.text)).front().recipe).text;
      const std::string log = nvrtc.compile(source, 10 * major).log;
      EXPECT_NE(log.find(" 0 bytes stack frame, 0 bytes spill stores"), std::string::npos) << each.name << '\n' << log;
    }
  }
}

TEST_F(Compilation, TheCorpusBuildsOnSeveralThreadsAtOnce) {
  const std::unique_ptr<Backend> backend = h100_backend();
  std::vector<reference::Case> cases = reference::corpus();
  std::ranges::copy(reference::atomic_scatter_cases(), std::back_inserter(cases));
  std::ranges::copy(reference::fold_cases(), std::back_inserter(cases));
  std::ranges::copy(reference::dependent_sum_cases(), std::back_inserter(cases));
  run_in_parallel(cases.size(), std::max(2U, std::thread::hardware_concurrency()), [&](size_t at) {
    const std::vector<KernelVariant> variants = backend->schedule(parse_kernel(cases[at].text));
    for (const KernelVariant& variant : {variants.front(), variants.back()}) {
      EXPECT_TRUE(backend->build(variant.recipe).starts_with("\177ELF")) << cases[at].name;
    }
  });
}

TEST_F(Compilation, AFailureCarriesTheLog) {
  const Nvrtc nvrtc(nvrtc_library());
  const std::string message = message_of([&] { (void)nvrtc.compile("__global__ void f() { misspelt(); }", 90); });
  EXPECT_NE(message.find("misspelt"), std::string::npos) << message;
}

TEST(MissingNvrtc, MattersOnlyToABuild) {
  const auto backend =
      make_cuda_backend({.major = 9, .minor = 0, .multiprocessors = 132, .nvrtc_library = "absent.so"});
  const std::string recipe = backend->schedule(parse_kernel(models::cast_to_bf16(8).text)).front().recipe;
  EXPECT_NE(message_of([&] { (void)backend->build(recipe); }).find("absent.so"), std::string::npos);
}

}  // namespace
}  // namespace ferrite::cuda
