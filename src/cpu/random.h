#pragma once
#include "cpu/builder.h"
#include "cpu/indexing.h"

namespace ferrite::cpu {

/// A `random` statement's value: see kernel/philox.h. Consecutive positions share a Philox call among four lanes, which
/// is cheapest if the first position is known to start a block of four.
Value random_value(DType dtype, Value seed, Value offset, const LaneOffsets& positions, bool starts_block);

}  // namespace ferrite::cpu
