#pragma once
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "kernel/kernel.h"
#include "reference/value.h"

namespace ferrite::reference {

/// What a buffer holds before the kernel runs.
using Contents = std::function<Value(int buffer, int64_t offset)>;

struct Interpretation {
  /// Each buffer afterwards, up to the last element that the kernel touched.
  std::vector<std::vector<Value>> buffers;
  /// Whether a `bind` met an index out of range. The outputs then mean nothing.
  bool index_error = false;
};

/// Runs `kernel` one element at a time. This is the definition that back ends are tested against.
Interpretation interpret(const Kernel& kernel, std::span<const int64_t> sizes, std::span<const Value> arguments,
                         const Contents& contents);

/// The bits of a `random` statement.
uint32_t philox_word(uint64_t seed, uint64_t offset, uint64_t position);

}  // namespace ferrite::reference
