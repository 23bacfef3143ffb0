#pragma once
#include <vector>

#include "cpu/builder.h"

namespace ferrite::cpu {

/// Emits any ScalarOp, with the meaning that the kernel IR gives it. No operand can make it trap, so it may run on
/// lanes that hold garbage.
Value compute(ScalarOp op, std::vector<Value> operands, DType result);

/// Combines the upper half of the lanes with the lower by `op`, until only `lanes` are left.
Value fold_lanes(ScalarOp op, Value value, int lanes = 1);

/// Combines each lane by `op` with all lower ones.
Value scan_lanes(ScalarOp op, Value value, Value identity);

}  // namespace ferrite::cpu
