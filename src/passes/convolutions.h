#pragma once
#include <optional>

#include "passes/factors.h"

namespace ferrite {

bool is_convolution(const Node& node);

/// The result of a library's convolution, computed in channels-last order, unless the library is better at it.
std::optional<Tensor> generate_convolution(const Graph& graph, const Node& call, const Factors& factors,
                                           const ProductCosts& costs);

}  // namespace ferrite
