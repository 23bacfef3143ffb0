#pragma once
#include <optional>

#include "cpu/builder.h"
#include "cpu/indexing.h"

namespace ferrite::cpu {

/// Up to this stride, whole vectors are accessed and shuffled.
inline constexpr int kWidestDenseStride = 8;

/// Loads each lane's element by the cheapest means that its offsets allow. Lanes that `mask` turns off are zero, and
/// their offsets may be anything.
Value load_lanes(Pointer buffer, const LaneOffsets& offsets, std::optional<Value> mask);

/// Of lanes with the same offset, the last one wins.
void store_lanes(Pointer buffer, const LaneOffsets& offsets, Value value, std::optional<Value> mask);

/// Combines each lane by `op` with its element in memory. Lanes with the same offset take turns in order.
void accumulate_lanes(ScalarOp op, Pointer buffer, const LaneOffsets& offsets, Value value, std::optional<Value> mask);

}  // namespace ferrite::cpu
