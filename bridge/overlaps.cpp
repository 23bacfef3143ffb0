#include "bridge/overlaps.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "bridge/python_values.h"

namespace ferrite {
namespace {

struct Range {
  uintptr_t begin;
  uintptr_t end;
  size_t position;
};

/// Subclasses and fake tensors have no addresses of their own.
bool has_addresses(const c10::TensorImpl& tensor) {
  return tensor.has_storage() && tensor.layout() == c10::kStrided && !tensor.is_python_dispatch() &&
         !tensor.is_meta() && !tensor.is_nested() && tensor.numel() > 0;
}

Range range_of(const c10::TensorImpl& tensor, size_t position) {
  int64_t last = 0;
  for (int64_t d = 0; d < tensor.dim(); ++d) last += (tensor.size(d) - 1) * tensor.stride(d);
  const auto begin = std::bit_cast<uintptr_t>(tensor.data());
  return {begin, begin + ((last + 1) * tensor.itemsize()), position};
}

}  // namespace

std::vector<std::pair<size_t, size_t>> find_overlaps(const pybind11::sequence& arguments,
                                                     const std::vector<bool>& written) {
  std::vector<Range> ranges;
  for (size_t k = 0; k < written.size(); ++k) {
    const c10::IValue value = from_python(arguments[k]);
    if (value.isTensor() && has_addresses(*value.unsafeToTensorImpl()))
      ranges.push_back(range_of(*value.unsafeToTensorImpl(), k));
  }
  std::ranges::sort(ranges, {}, &Range::begin);
  std::vector<std::pair<size_t, size_t>> pairs;
  for (auto a = ranges.begin(); a != ranges.end(); ++a) {
    for (auto b = a + 1; b != ranges.end() && b->begin < a->end; ++b) {
      if (written[a->position] || written[b->position]) pairs.emplace_back(std::minmax(a->position, b->position));
    }
  }
  std::ranges::sort(pairs);
  return pairs;
}

}  // namespace ferrite
