#include "bridge/torch_replay.h"

#include <ATen/EmptyTensor.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <c10/core/impl/TorchDispatchModeTLS.h>

#include <bit>

#include "bridge/allocation.h"
#include "bridge/library_settings.h"
#include "bridge/replay_memory.h"
#include "bridge/streams.h"
#include "bridge/word_hash.h"
#include "runtime/cuda_graph.h"

namespace ferrite {
namespace {

struct TensorBlueprint {
  at::DimVector sizes;
  at::DimVector strides;
  c10::ScalarType dtype;
};

bool holds_tensor(const c10::IValue& value) { return value.isTensor() && value.toTensor().defined(); }

class TorchReplay final : public ReplayHost {
 public:
  TorchReplay(std::vector<c10::IValue>& slots, int handed_out, c10::Stream stream)
      : slots_(&slots), handed_out_(handed_out), stream_(stream) {}

  int64_t library_settings() override { return hash_library_settings(); }

  std::optional<Appearance> inspect(Slot slot) override {
    const c10::IValue& held = value(slot);
    if (held.isInt()) return Appearance{{}, held.toInt()};
    if (held.isDouble()) return Appearance{{}, std::bit_cast<int64_t>(held.toDouble())};
    if (held.isCapsule()) return Appearance{{}, std::bit_cast<int64_t>(held.internalToPointer())};
    if (held.isBool()) return Appearance{{}, held.toBool() ? 1 : 0};
    if (!holds_tensor(held)) return held.isNone() || held.isTensor() ? std::optional(Appearance{}) : std::nullopt;
    const at::Tensor& tensor = held.toTensor();
    if (tensor.device() != stream_.device() || !is_plain(tensor)) return std::nullopt;
    WordHash form;
    form.add(tensor.scalar_type());
    for (int64_t size : tensor.sizes()) form.add(size);
    for (int64_t stride : tensor.strides()) form.add(stride);
    const size_t bytes = at::detail::computeStorageNbytes(tensor.sizes(), tensor.strides(), tensor.itemsize());
    return Appearance{{std::bit_cast<int64_t>(tensor.const_data_ptr()), static_cast<int64_t>(bytes)}, form.value()};
  }

  std::any blueprint(Slot slot) override {
    if (!holds_tensor(value(slot))) return value(slot);
    const at::Tensor& tensor = value(slot).toTensor();
    return TensorBlueprint{at::DimVector(tensor.sizes()), at::DimVector(tensor.strides()), tensor.scalar_type()};
  }

  void build(Slot slot, const std::any& blueprint) override {
    const auto* tensor = std::any_cast<TensorBlueprint>(&blueprint);
    value(slot) = tensor != nullptr ? allocate_tensor(tensor->sizes, tensor->strides, tensor->dtype, stream_.device())
                                    : std::any_cast<c10::IValue>(blueprint);
  }

  void copy_elements(Slot to, Slot from) override {
    const at::AutoDispatchBelowADInplaceOrView below_autograd;
    if (holds_tensor(value(to))) value(to).toTensor().copy_(value(from).toTensor());
  }

  bool hands_out(int number) override { return number < handed_out_; }

  void allocate_steadily(const std::function<void()>& work) override { memory().allocate_steadily(work); }
  Scratch record(const std::function<void()>& work) override { return memory().record(work); }
  void note_launch(void* scratch_memory) override { memory().note_launch(scratch_memory); }

 private:
  c10::IValue& value(Slot slot) { return (*slots_)[slot]; }

  ReplayMemory& memory() {
    if (memory_ == nullptr) memory_ = &ReplayMemory::of(stream_);
    return *memory_;
  }

  /// Whether its memory is its elements.
  static bool is_plain(const at::Tensor& tensor) {
    return tensor.layout() == at::kStrided && tensor.has_storage() && !tensor.is_nested() && !tensor.is_neg() &&
           !tensor.is_conj() && !tensor._is_zerotensor() && !tensor.key_set().has(c10::DispatchKey::Python);
  }

  std::vector<c10::IValue>* slots_;
  int handed_out_;
  c10::Stream stream_;
  ReplayMemory* memory_ = nullptr;
};

}  // namespace

std::unique_ptr<ReplayHost> make_replay_host(std::vector<c10::IValue>& slots, int handed_out, Device device) {
  const c10::Stream stream = current_stream(device);
  // A dispatch mode expects to see each extern call.
  if (c10::impl::TorchDispatchModeTLS::stack_len() > 0 || is_being_captured(stream.native_handle()) ||
      !ReplayMemory::is_available())
    return nullptr;
  return std::make_unique<TorchReplay>(slots, handed_out, stream);
}

}  // namespace ferrite
