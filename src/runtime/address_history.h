#pragma once
#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "runtime/recording.h"

namespace ferrite {

/// Remembers where a stretch's ports were in recent calls, to tell which recording would be used again.
class AddressHistory {
 public:
  void note_hit(const Passage& passage);
  /// How to record this passage, unless nothing suggests that its like will come again.
  std::optional<Staging> note_miss(const Passage& passage);

 private:
  void note_moves(const Passage& passage);
  [[nodiscard]] Staging staging_up_to(const Passage& passage, int64_t bytes) const;
  bool was_missed(const Passage& passage, const Staging& staging);

  std::vector<int64_t> last_addresses_;
  std::vector<uint8_t> moves_;  // by port, a bit for each of the last calls
  std::deque<size_t> missed_keys_;
  int misses_in_a_row_ = 0;
  bool was_hit_last_ = false;
};

}  // namespace ferrite
