#pragma once
#include <cstdint>

/// The constants of Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), which every emitter expands inline.
///
/// A `random` statement takes the key `seed` and the 128-bit counter {offset / 4, position / 4}, each 64-bit half low
/// word first. Word `position % 4` of the result is the u32; its upper 24 bits give the f32. This is the layout of
/// cuRAND's offset and subsequence, so advancing PyTorch's generator by 4 keeps eager's numbers apart from ours.
namespace ferrite::philox {

inline constexpr int kRounds = 10;
inline constexpr uint32_t kMultiplier0 = 0xD2511F53;
inline constexpr uint32_t kMultiplier1 = 0xCD9E8D57;
inline constexpr uint32_t kKeyStep0 = 0x9E3779B9;
inline constexpr uint32_t kKeyStep1 = 0xBB67AE85;
inline constexpr int kValueBits = 24;

}  // namespace ferrite::philox
