#pragma once
#include <ATen/core/ivalue.h>

#include <functional>
#include <vector>

/// The builtins that keep what a program computes from frozen weights. See types/builtins.h.
namespace ferrite {

/// Each function has records of its own. One program may serve several modules, so it keeps one for each set of
/// weights, until it meets new ones after one of them has died.
std::function<std::vector<c10::IValue>(const std::vector<c10::IValue>&)> make_folded_finder();
std::vector<c10::IValue> keep_folded(const std::vector<c10::IValue>& given);
std::vector<c10::IValue> recall_folded(const std::vector<c10::IValue>& given);

}  // namespace ferrite
