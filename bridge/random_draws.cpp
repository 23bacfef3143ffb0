#include "bridge/random_draws.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Context.h>
#include <ATen/ops/from_blob.h>

#include <bit>
#include <mutex>

#include "bridge/streams.h"
#include "runtime/cuda_graph.h"

namespace ferrite {
namespace {

/// Eight bytes on the GPU that are never freed, since nothing tells us when the user's graphs are gone.
int64_t take_word(Device device) {
  constexpr int64_t kSlabBytes = 4096;
  static std::mutex mutex;
  static std::map<Device, Extent> slabs;
  const std::scoped_lock lock(mutex);
  Extent& slab = slabs[device];
  if (slab.bytes == 0) {
    const CudaDriver& driver = CudaDriver::get();
    const CudaDriver::ContextScope scope(driver, driver.primary_context(device.index));
    const CudaDriver::RelaxedCapture relaxed(driver);
    driver.call("cuMemAlloc_v2", &slab.address, kSlabBytes);
    slab.bytes = kSlabBytes;
  }
  slab.bytes -= sizeof(int64_t);
  return slab.address + slab.bytes;
}

}  // namespace

RandomState RandomDraws::next(Device device) {
  if (device.kind == DeviceKind::cuda && is_being_captured(current_stream(device).native_handle()))
    return next_in_capture(device);
  at::Generator generator = at::globalContext().defaultGenerator(to_torch(device));
  const std::scoped_lock lock(generator.mutex());
  if (device.kind == DeviceKind::cpu)
    return {static_cast<int64_t>(generator.get<at::CPUGeneratorImpl>()->random64()), 0};
  constexpr uint64_t kWordsOfOneCall = 4;
  const uint64_t offset = generator.get_offset();
  generator.set_offset(offset + kWordsOfOneCall);
  return {static_cast<int64_t>(generator.current_seed()), static_cast<int64_t>(offset)};
}

/// PyTorch's own random kernels advance with each replay of the user's graph. One of them draws an offset, which ours
/// read from memory: see cuda/device/random.cuh. The draws of one run differ in their seeds.
RandomState RandomDraws::next_in_capture(Device device) {
  int64_t& address = offset_addresses_[device];
  if (address == 0) {
    address = take_word(device);
    at::for_blob(std::bit_cast<void*>(address), {1})
        .options(at::dtype(at::kLong).device(to_torch(device)))
        .target_device(to_torch(device))
        .make_tensor()
        .random_();
  }
  return {captured_draws_++, -address};
}

}  // namespace ferrite
