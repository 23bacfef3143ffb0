#include "bridge/folded_weights.h"

#include <algorithm>
#include <array>
#include <memory>
#include <mutex>

#include "support/ranges.h"

namespace ferrite {
namespace {

using Values = std::vector<c10::IValue>;

/// Tells, cheaply, of most changes to a tensor. Batch norms and fused optimizers write without counting a version, but
/// they change all elements, the first few too.
struct Fingerprint {
  const c10::StorageImpl* storage;
  const std::byte* data;
  int64_t version;
  std::array<std::byte, 64> start{};

  explicit Fingerprint(const at::Tensor& tensor)
      : storage(tensor.storage().unsafeGetStorageImpl()),
        data(static_cast<const std::byte*>(tensor.const_data_ptr())),
        version(tensor.is_inference() ? 0 : tensor._version()) {
    const size_t bytes = tensor.is_non_overlapping_and_dense() ? tensor.nbytes() : tensor.itemsize();
    std::copy_n(data, std::min(bytes, start.size()), start.begin());
  }
  bool operator==(const Fingerprint&) const = default;
};

/// The weak references keep others from taking the same addresses.
struct Weight {
  c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl> tensor;
  c10::weak_intrusive_ptr<c10::StorageImpl> storage;
  Fingerprint fingerprint;

  explicit Weight(const at::Tensor& given)
      : tensor(given.getIntrusivePtr()), storage(given.storage().getWeakStorageImpl()), fingerprint(given) {}

  [[nodiscard]] bool is(const c10::IValue& given) const {
    return tensor._unsafe_get_target() == given.toTensor().unsafeGetTensorImpl();
  }
  [[nodiscard]] bool is_unchanged(const c10::IValue& given) const {
    return fingerprint == Fingerprint(given.toTensor());
  }
};

struct Records;

/// Only the call that has made it writes to it, and other calls find it only afterwards.
struct Record : torch::CustomClassHolder {
  std::weak_ptr<Records> home;
  std::vector<Weight> weights;
  Values folded;
};

struct Records {
  std::mutex mutex;
  std::vector<c10::intrusive_ptr<Record>> all;
};

c10::intrusive_ptr<Record> record_in(const c10::IValue& value) {
  return c10::static_intrusive_pointer_cast<Record>(value.toCapsule());
}

}  // namespace

std::function<Values(const Values&)> make_folded_finder() {
  return [records = std::make_shared<Records>()](const Values& given) -> Values {
    const auto has_same_tensors = [&](const auto& record) {
      return std::ranges::equal(record->weights, given, &Weight::is);
    };
    const std::scoped_lock lock(records->mutex);
    const auto found = std::ranges::find_if(records->all, has_same_tensors);
    if (found != records->all.end() && std::ranges::equal((*found)->weights, given, &Weight::is_unchanged))
      return {true, c10::IValue::make_capsule(*found)};

    std::erase_if(records->all, [&](const auto& record) {
      return has_same_tensors(record) ||
             std::ranges::any_of(record->weights, [](const Weight& weight) { return weight.tensor.expired(); });
    });
    const auto fresh = c10::make_intrusive<Record>();
    fresh->home = records;
    fresh->weights = mapped(given, [](const c10::IValue& each) { return Weight(each.toTensor()); });
    return {false, c10::IValue::make_capsule(fresh)};
  };
}

Values keep_folded(const Values& given) {
  const c10::intrusive_ptr<Record> record = record_in(given[0]);
  record->folded.assign(given.begin() + 1, given.end());
  const std::shared_ptr<Records> records(record->home);
  const std::scoped_lock lock(records->mutex);
  records->all.push_back(record);
  return {};
}

Values recall_folded(const Values& given) { return record_in(given[0])->folded; }

}  // namespace ferrite
