#include "runtime/cuda_driver.h"

#include <array>
#include <cstdint>

#include "support/error.h"

namespace ferrite {
namespace {

enum Attribute : uint8_t { kMultiprocessorCount = 16, kCapabilityMajor = 75, kCapabilityMinor = 76 };

/// CUlaunchAttribute, for programmatic stream serialization.
struct EarlyStart {
  int id = 6;
  alignas(8) std::array<int, 16> is_allowed{1};
};

/// CUlaunchConfig.
struct LaunchConfiguration {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  void* stream;
  const EarlyStart* attributes;
  unsigned attribute_count;
};

int handle_of(const CudaDriver& driver, int device) {
  int handle = 0;
  driver.call("cuDeviceGet", &handle, device);
  return handle;
}

}  // namespace

CudaDeviceFacts describe_cuda_device(int device) {
  const CudaDriver& driver = CudaDriver::get();
  const int handle = handle_of(driver, device);
  const auto read = [&](int attribute) {
    int value = 0;
    driver.call("cuDeviceGetAttribute", &value, attribute, handle);
    return value;
  };
  return {
      .major = read(kCapabilityMajor), .minor = read(kCapabilityMinor), .multiprocessors = read(kMultiprocessorCount)};
}

CudaDriver::CudaDriver()
    : library_("libcuda.so.1", "It is part of NVIDIA's driver."),
      get_current_context_(function<void**>("cuCtxGetCurrent")),
      push_context_(function<void*>("cuCtxPushCurrent_v2")),
      pop_context_(function<void**>("cuCtxPopCurrent_v2")) {
  call("cuInit", 0U);
}

const CudaDriver& CudaDriver::get() {
  // Never destroyed: kernels may outlive every static object.
  static const CudaDriver* const driver = new CudaDriver;
  return *driver;
}

void CudaDriver::throw_error(Status status, const char* name) const {
  const char* text = nullptr;
  function<Status, const char**>("cuGetErrorString")(status, &text);
  fail("CUDA error {} in {}: {}", status, name, text != nullptr ? text : "unknown error");
}

void* CudaDriver::primary_context(int device) const {
  void* context = nullptr;
  call("cuDevicePrimaryCtxRetain", &context, handle_of(*this, device));
  return context;
}

CudaDriver::ContextScope::ContextScope(const CudaDriver& driver, void* context) : driver_(&driver) {
  void* current = nullptr;
  driver.expect_success(driver.get_current_context_(&current), "cuCtxGetCurrent");
  if (current == context) return;
  driver.expect_success(driver.push_context_(context), "cuCtxPushCurrent");
  pushed_ = true;
}

CudaDriver::ContextScope::~ContextScope() {
  void* popped = nullptr;
  if (pushed_) driver_->pop_context_(&popped);
}

CudaDriver::RelaxedCapture::RelaxedCapture(const CudaDriver& driver)
    : exchange_(driver.function<int*>("cuThreadExchangeStreamCaptureMode")) {
  exchange_(&mode_);
}

void GridLaunch::start(void* stream) const {
  static const auto kLaunch =
      CudaDriver::get().bind<const LaunchConfiguration*, void*, void**, void**>("cuLaunchKernelEx");
  const EarlyStart early;
  const LaunchConfiguration configuration{.grid = blocks,
                                          .block = {threads, 1, 1},
                                          .shared_bytes = shared_bytes,
                                          .stream = stream,
                                          .attributes = &early,
                                          .attribute_count = starts_early ? 1U : 0U};
  kLaunch(&configuration, function, parameters, nullptr);
}

}  // namespace ferrite
