#pragma once
#include <cstdint>

#include "cpu/builder.h"

namespace ferrite::cpu {

/// The side of the squares that are transposed in registers.
inline constexpr int kTransposeBlock = 8;

/// `to[row * to_pitch + column] = from[column * from_pitch + row]`, for at least one row and one column.
void transpose(Pointer from, Value from_pitch, Pointer to, int64_t to_pitch, Value rows, Value columns);

}  // namespace ferrite::cpu
