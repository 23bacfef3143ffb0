#pragma once
#include <ATen/core/function_schema.h>
#include <ATen/core/ivalue.h>

#include <functional>
#include <span>
#include <vector>

#include "runtime/host.h"

namespace ferrite {

/// Runs an extern call. `operands` are the values in its operand slots; it returns its results, with lists flattened.
using BoundCall = std::function<std::vector<c10::IValue>(std::span<c10::IValue* const> operands, const Registers&)>;

/// Binds an operator of the dispatcher, named like "aten::cumsum.default". Constant arguments are converted once.
BoundCall bind_operator(const Callee& callee);

const c10::FunctionSchema& schema_of(const Callee& callee);

/// An argument that no schema gives a type.
c10::IValue plain_value(const BasicArgument<Number>& argument, std::span<c10::IValue* const> operands,
                        const Registers& registers);

}  // namespace ferrite
