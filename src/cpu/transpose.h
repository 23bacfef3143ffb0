#pragma once
#include "cpu/builder.h"

namespace ferrite::cpu {

/// The side of the squares that are transposed in registers.
inline constexpr int kTransposeBlock = 8;

/// `to[row * to_pitch + column] = from[column * from_pitch + row]`, for at least one row and one column.
void transpose(Pointer from, Value from_pitch, Pointer to, Value to_pitch, Value rows, Value columns);

}  // namespace ferrite::cpu
