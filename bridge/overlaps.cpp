#include "bridge/overlaps.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "support/ranges.h"

namespace ferrite {
namespace {

struct Range {
  uintptr_t begin;
  uintptr_t end;
  int position;
};

/// Subclasses and fake tensors have no addresses of their own.
bool has_addresses(const c10::TensorImpl& tensor) {
  return tensor.has_storage() && tensor.layout() == c10::kStrided && !tensor.is_python_dispatch() &&
         !tensor.is_meta() && !tensor.is_nested() && tensor.numel() > 0;
}

Range range_of(const c10::TensorImpl& tensor, int position) {
  int64_t last = 0;
  for (int64_t d = 0; d < tensor.dim(); ++d) last += (tensor.size(d) - 1) * tensor.stride(d);
  const auto begin = std::bit_cast<uintptr_t>(tensor.data());
  return {begin, begin + ((last + 1) * tensor.itemsize()), position};
}

}  // namespace

std::vector<std::pair<int, int>> find_overlaps(std::span<const c10::IValue> arguments,
                                               const std::vector<int>& written) {
  if (written.empty()) return {};
  const auto is_written = [&](const Range& range) { return std::ranges::binary_search(written, range.position); };
  std::vector<Range> ranges;
  for (int k = 0; k < length(arguments); ++k) {
    const c10::IValue& value = arguments[k];
    if (value.isTensor() && has_addresses(*value.unsafeToTensorImpl()))
      ranges.push_back(range_of(*value.unsafeToTensorImpl(), k));
  }
  std::ranges::sort(ranges, {}, &Range::begin);
  std::vector<std::pair<int, int>> pairs;
  for (auto a = ranges.begin(); a != ranges.end(); ++a) {
    for (auto b = a + 1; b != ranges.end() && b->begin < a->end; ++b) {
      if (is_written(*a) || is_written(*b)) pairs.emplace_back(std::minmax(a->position, b->position));
    }
  }
  std::ranges::sort(pairs);
  return pairs;
}

}  // namespace ferrite
