#pragma once
#include "cpu/builder.h"
#include "cpu/workspace.h"

namespace ferrite::cpu {

/// The side of the squares that are transposed in registers.
inline constexpr int kTransposeBlock = 8;

/// `to[row * to_pitch + column] = from[column * from_pitch + row]`, for at least one row and one column.
void transpose(Pointer from, Value from_pitch, Pointer to, Value to_pitch, Value rows, Value columns);

/// The same in whole squares, which may reach past the rows and columns in both matrices.
void transpose_squares(const Matrix& from, const Matrix& to, Value rows, Value columns);

}  // namespace ferrite::cpu
