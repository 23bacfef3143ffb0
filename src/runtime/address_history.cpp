#include "runtime/address_history.h"

#include <bit>
#include <string_view>
#include <utility>

#include "support/ranges.h"

namespace ferrite {
namespace {

/// Copying this much costs less than the launch that it saves.
constexpr int64_t kSmallBytes = int64_t{256} << 10;
constexpr int64_t kMostStagedBytes = int64_t{8} << 20;
/// One compiled layer may serve this many sets of weights in turn, each of which is better recorded than copied.
constexpr int kLongestCycle = 128;

}  // namespace

void AddressHistory::note_hit(const Passage& passage) {
  note_moves(passage);
  misses_in_a_row_ = 0;
  was_hit_last_ = true;
}

std::optional<Staging> AddressHistory::note_miss(const Passage& passage) {
  note_moves(passage);
  misses_in_a_row_ = std::min(misses_in_a_row_ + 1, kLongestCycle + 1);
  Staging least = staging_up_to(passage, 0);
  Staging most = staging_up_to(passage, misses_in_a_row_ > kLongestCycle ? kMostStagedBytes : kSmallBytes);
  const bool follows_hit = std::exchange(was_hit_last_, false);
  if (was_missed(passage, least)) return least;
  if (most != least && was_missed(passage, most)) return most;
  // After a hit, memory has likely moved once and for all, as it does when the allocator's cache is emptied.
  return follows_hit ? std::optional(most) : std::nullopt;
}

void AddressHistory::note_moves(const Passage& passage) {
  if (moves_.empty()) {
    last_addresses_ = mapped(passage.ports, [](const Extent& port) { return port.address; });
    moves_.resize(passage.ports.size());
  }
  for (size_t port = 0; port < moves_.size(); ++port) {
    const int64_t address = passage.ports[port].address;
    moves_[port] = (moves_[port] << 1U) | (std::exchange(last_addresses_[port], address) != address ? 1U : 0U);
  }
}

Staging AddressHistory::staging_up_to(const Passage& passage, int64_t bytes) const {
  return mapped(sequence(0, length(moves_)), [&](int number) {
    const Extent& port = passage.ports[number];
    const bool keeps_moving = std::popcount(moves_[number]) > 1;
    const Stretch::Port& role = passage.stretch->ports[number];
    return role.kept_result || (role.may_be_copied && keeps_moving && port.bytes <= bytes && can_stage(port));
  });
}

bool AddressHistory::was_missed(const Passage& passage, const Staging& staging) {
  const std::vector<int64_t> key = address_key(passage, staging);
  const size_t hash =
      std::hash<std::string_view>()({reinterpret_cast<const char*>(key.data()), sizeof key[0] * key.size()});
  if (contains(missed_keys_, hash)) return true;
  if (length(missed_keys_) == 2 * kLongestCycle) missed_keys_.pop_front();
  missed_keys_.push_back(hash);
  return false;
}

}  // namespace ferrite
