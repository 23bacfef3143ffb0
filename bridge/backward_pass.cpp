#include "bridge/backward_pass.h"

#include <ATen/ScalarOps.h>
#include <ATen/core/LegacyTypeDispatch.h>

#include <algorithm>

#include "support/ranges.h"

namespace ferrite {
namespace {

bool is_absent(const std::vector<int>& sources, c10::IntArrayRef absent) {
  return !sources.empty() && std::ranges::includes(absent, sources);
}

}  // namespace

std::vector<at::Tensor> run_backward(const Function& function, std::vector<c10::IValue> values,
                                     c10::IntArrayRef absent) {
  for (const std::vector<int>& sources : function.interface.flags)
    values.emplace_back(c10::scalar_to_tensor(is_absent(sources, absent)));
  values = function.backward->get().run(std::move(values), function.constants);
  return mapped(values, [](const c10::IValue& gradient) { return gradient.toTensor(); });
}

std::vector<int64_t> find_absent(const std::vector<at::Tensor>& given) {
  std::vector<int64_t> absent;
  for (int k = 0; k < length(given); ++k) {
    if (!given[k].defined()) absent.push_back(k);
  }
  return absent;
}

void drop_unreached(const Interface& interface, c10::IntArrayRef absent, std::vector<at::Tensor>& gradients) {
  for (size_t k = 0; k < gradients.size(); ++k) {
    if (is_absent(interface.gradients[k].sources, absent)) gradients[k].reset();
  }
}

void unshare(at::Tensor& gradient) {
  // The offsets of a jagged gradient must stay the tensor that they are.
  if (!gradient.has_storage() || gradient.storage().use_count() == 1 ||
      c10::isIntegralType(gradient.scalar_type(), true))
    return;
  const at::AutoDispatchBelowADInplaceOrView below_autograd;
  gradient = gradient.clone();
}

}  // namespace ferrite
