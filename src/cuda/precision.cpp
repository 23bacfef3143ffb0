#include "cuda/precision.h"

#include <algorithm>
#include <array>

#include "support/ranges.h"

namespace ferrite::cuda {
namespace {

using Kind = Statement::Kind;

bool results_are_half(const Kernel& kernel, const std::vector<Dependence>& dependences) {
  std::vector<int> stores = sequence(0, length(kernel.body));
  std::erase_if(stores,
                [&](int at) { return kernel.body[at].kind != Kind::store || !is_float(kernel.body[at].dtype); });
  if (std::ranges::any_of(stores, [&](int at) { return dependences[at].per_element; })) {
    std::erase_if(stores, [&](int at) { return !dependences[at].per_element; });
  }
  return !stores.empty() && std::ranges::all_of(stores, [&](int at) { return is_half(kernel.body[at].dtype); });
}

/// Whether a tiny change of an operand can make a great one in the result.
bool is_sensitive(const Statement& statement) {
  using enum ScalarOp;
  return !is_float(statement.dtype) ||
         (statement.kind == Kind::map &&
          contains(std::array{floor, ceil, trunc, round, sin, cos, tan, fmod, bitcast}, statement.op));
}

}  // namespace

std::vector<bool> find_approximable(const Kernel& kernel, const std::vector<Dependence>& dependences) {
  std::vector<bool> approximable(kernel.body.size(), results_are_half(kernel, dependences));
  for (int at = length(kernel.body) - 1; at >= 0; --at) {
    if (approximable[at] && !is_sensitive(kernel.body[at])) continue;
    for (int used : dependences[at].uses) approximable[used] = false;
  }
  for (int at = 0; at < length(kernel.body); ++at) {
    if (!kernel.inner.empty() && !dependences[at].per_element) approximable[at] = false;
  }
  return approximable;
}

}  // namespace ferrite::cuda
