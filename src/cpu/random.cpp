#include "cpu/random.h"

#include <array>
#include <cmath>

#include "cpu/notation.h"
#include "kernel/philox.h"

namespace ferrite::cpu {
namespace {

constexpr int kWords = 4;

/// Each word is kept in the low half of a u64, as the widening multiplication wants it. The high half is garbage.
std::array<Value, kWords> philox_words(Value seed, Value offset, Value block) {
  constexpr int64_t kLowHalf = 0xFFFFFFFF;
  const Value sequence = reinterpret(offset, DType::u64) >> 2;
  std::array words{sequence, sequence >> 32, block, block >> 32};
  const Value key = reinterpret(seed, DType::u64);
  for (int64_t round = 0; round < philox::kRounds; ++round) {
    const Value first = (words[0] & kLowHalf) * philox::kMultiplier0;
    const Value second = (words[2] & kLowHalf) * philox::kMultiplier1;
    words = {(second >> 32) ^ (words[1] ^ (key + (round * philox::kKeyStep0))), second,
             (first >> 32) ^ (words[3] ^ ((key >> 32) + (round * philox::kKeyStep1))), first};
  }
  return words;
}

/// The words for `lanes` positions, from the start of `first_block` on.
Value consecutive_words(Value seed, Value offset, Value first_block, int lanes) {
  const auto words = philox_words(seed, offset, first_block + seed.builder->lane_numbers(lanes / kWords, DType::u64));
  const auto low_halves = [&](Value a, Value b) {
    return reinterpret(shuffle(reinterpret(a, DType::u32), reinterpret(b, DType::u32), lanes / 2,
                               [&](int lane) { return lane % 2 == 0 ? lane : (lanes / 2) + lane - 1; }),
                       DType::u64);
  };
  return reinterpret(interleave(low_halves(words[0], words[1]), low_halves(words[2], words[3])), DType::u32);
}

Value random_words(Value seed, Value offset, const LaneOffsets& positions, bool starts_block) {
  Builder& builder = *seed.builder;
  const int lanes = positions.deltas.lanes;
  if (positions.stride != 1 || lanes < kWords) {
    const Value position = reinterpret(positions.sum(), DType::u64);
    const auto words = philox_words(seed, offset, position >> 2);
    const Value is_odd = differs(position & 1, 0);
    const Value word =
        select(differs(position & 2, 0), select(is_odd, words[3], words[2]), select(is_odd, words[1], words[0]));
    return convert(word, DType::u32);
  }
  const Value first_block = reinterpret(positions.base, DType::u64) >> 2;
  if (starts_block) return consecutive_words(seed, offset, first_block, lanes);
  const Value skipped = positions.base & (kWords - 1);
  const Pointer words = builder.stack_array(DType::u32, int64_t{2} * lanes);
  loop_at_least_once(builder.constant(0), skipped + lanes, lanes, [&](Value done) {
    const Value block = first_block + (reinterpret(done, DType::u64) >> 2);
    builder.store(builder.offset(words, done), consecutive_words(seed, offset, block, lanes));
  });
  return builder.load(builder.offset(words, skipped), lanes);
}

}  // namespace

Value random_value(DType dtype, Value seed, Value offset, const LaneOffsets& positions, bool starts_block) {
  const Value words = random_words(seed, offset, positions, starts_block);
  if (dtype == DType::u32) return words;
  const Value bits = words >> (32 - philox::kValueBits);
  return convert(reinterpret(bits, DType::i32), DType::f32) * std::ldexp(1.0, -philox::kValueBits);
}

}  // namespace ferrite::cpu
