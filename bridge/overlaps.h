#pragma once
#include <ATen/core/ivalue.h>

#include <span>
#include <utility>
#include <vector>

namespace ferrite {

/// The pairs of positions in `arguments` whose tensors' address ranges meet, where `written`, which is sorted, lists at
/// least one. Takes time n log n, plus that for the pairs.
std::vector<std::pair<int, int>> find_overlaps(std::span<const c10::IValue> arguments, const std::vector<int>& written);

}  // namespace ferrite
