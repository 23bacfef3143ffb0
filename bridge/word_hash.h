#pragma once
#include <c10/util/hash.h>

#include <cstdint>

namespace ferrite {

/// For keys that are never compared in full. `c10::hash_combine` has collisions among small numbers.
class WordHash {
 public:
  template <class... Words>
  void add(Words... words) {
    ((state_ = c10::twang_mix64(state_ ^ c10::twang_mix64(static_cast<uint64_t>(words)))), ...);
  }

  [[nodiscard]] int64_t value() const { return static_cast<int64_t>(state_); }

 private:
  uint64_t state_ = 1;
};

}  // namespace ferrite
