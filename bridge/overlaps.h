#pragma once
#include <pybind11/pybind11.h>

#include <cstddef>
#include <utility>
#include <vector>

namespace ferrite {

/// The pairs of positions in `arguments` whose tensors' address ranges meet, where `written` marks at least one.
/// Takes time n log n, plus that for the pairs.
std::vector<std::pair<size_t, size_t>> find_overlaps(const pybind11::sequence& arguments,
                                                     const std::vector<bool>& written);

}  // namespace ferrite
