#pragma once
#include <span>
#include <string>

#include "kernel/kernel.h"

namespace ferrite::cuda {

std::string literal_code(const Literal& literal, DType dtype);
/// What leaves a reduction, scan or fold unchanged.
std::string identity_code(const Statement& combining);

/// `op`, other than a cast, of operands whose last has type `dtype`. Operands may be repeated in the result.
std::string operation_code(ScalarOp op, DType dtype, std::span<const std::string> operands, bool approximate = false);

/// A cast to any type but a half one: those are made in pairs, by `pack_f16` and `pack_bf16`.
std::string cast_code(const std::string& operand, DType from, DType to);
std::string bitcast_code(const std::string& operand, DType from, DType to);

/// A lambda that applies `op` to two values.
std::string combiner_code(ScalarOp op, DType dtype);

}  // namespace ferrite::cuda
