#include "bridge/operator_call.h"

#include <ATen/ScalarOps.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include <algorithm>

#include "support/overloaded.h"
#include "support/ranges.h"

namespace ferrite {
namespace {

using Given = BasicArgument<Number>;
using Operands = std::span<c10::IValue* const>;

bool is_constant(const Given& argument) {
  if (const auto* items = argument.get<Given::List>()) return std::ranges::all_of(*items, is_constant);
  const auto* number = argument.get<Number>();
  return number != nullptr ? number->base == 0 : argument.get<OperandRef>() == nullptr;
}

/// Python passes a number for a tensor this way, which makes it count for less in type promotion.
at::Tensor wrapped_number(const c10::Scalar& number) {
  at::Tensor tensor = c10::scalar_to_tensor(number);
  tensor.unsafeGetTensorImpl()->set_wrapped_number(true);
  return tensor;
}

c10::IValue convert(const Given& argument, const c10::TypePtr& type, Operands operands, const Registers& registers) {
  if (const auto* optional = type->castRaw<c10::OptionalType>(); optional != nullptr && !argument.is_none()) {
    return convert(argument, optional->getElementType(), operands, registers);
  }
  if (const auto* items = argument.get<Given::List>()) {
    const c10::TypePtr& element = type->expectRef<c10::ListType>().getElementType();
    c10::impl::GenericList list(element);
    list.reserve(items->size());
    for (const Given& item : *items) list.push_back(convert(item, element, operands, registers));
    return list;
  }
  c10::IValue value = plain_value(argument, operands, registers);
  if (type->kind() == c10::TypeKind::TensorType && !value.isTensor()) {
    return value.isNone() ? at::Tensor() : wrapped_number(value.toScalar());
  }
  if (type->kind() == c10::TypeKind::FloatType && !value.isDouble()) return value.toScalar().toDouble();
  if (type->kind() == c10::TypeKind::IntType && value.isBool()) return value.toScalar().toLong();
  if (type->kind() == c10::TypeKind::BoolType && value.isInt()) return value.toScalar().toBool();
  if (type->kind() == c10::TypeKind::DeviceObjType && value.isString()) return c10::Device(value.toStringRef());
  return value;
}

c10::OperatorHandle find_operator(const std::string& full_name) {
  const size_t dot = full_name.rfind('.');
  const std::string overload = full_name.substr(dot + 1);
  return c10::Dispatcher::singleton().findSchemaOrThrow(full_name.substr(0, dot).c_str(),
                                                        overload == "default" ? "" : overload.c_str());
}

std::vector<c10::IValue> flattened(std::vector<c10::IValue> results) {
  if (std::ranges::none_of(results, &c10::IValue::isList)) return results;
  std::vector<c10::IValue> flat;
  for (c10::IValue& result : results) {
    if (result.isList()) {
      flat.insert(flat.end(), result.toListRef().begin(), result.toListRef().end());
    } else {
      flat.push_back(std::move(result));
    }
  }
  return flat;
}

}  // namespace

c10::IValue plain_value(const Given& argument, Operands operands, const Registers& registers) {
  return std::visit(Overloaded{[](std::monostate) { return c10::IValue(); },
                               [&](const Number& number) { return c10::IValue(registers(number)); },
                               [&](OperandRef operand) { return *operands[operand.position]; },
                               [](const Given::List&) -> c10::IValue { fail("a list argument needs a schema"); },
                               [](const auto& constant) { return c10::IValue(constant); }},
                    argument.value);
}

const c10::FunctionSchema& schema_of(const Callee& callee) { return find_operator(callee.name).schema(); }

BoundCall bind_operator(const Callee& callee) {
  const c10::OperatorHandle op = find_operator(callee.name);
  const std::vector<c10::Argument>& parameters = op.schema().arguments();
  check(parameters.size() == callee.arguments.size(), "{} takes {} arguments, not {}", callee.name, parameters.size(),
        callee.arguments.size());
  std::vector<c10::IValue> constants(parameters.size());
  std::vector<int> varying;
  for (int k = 0; k < length(parameters); ++k) {
    if (is_constant(callee.arguments[k])) {
      constants[k] = convert(callee.arguments[k], parameters[k].type(), {}, Registers(1));
    } else {
      varying.push_back(k);
    }
  }
  // Views and writes need autograd's layer for their version counters, and other libraries' operators may use it.
  const bool skips_autograd = callee.name.starts_with("aten::") && !op.schema().hasAnyAliasInfo();
  return [=, arguments = callee.arguments](Operands operands, const Registers& registers) {
    std::vector<c10::IValue> stack = constants;
    for (int k : varying) stack[k] = convert(arguments[k], op.schema().arguments()[k].type(), operands, registers);
    const c10::impl::ExcludeDispatchKeyGuard guard(skips_autograd ? c10::autograd_dispatch_keyset_with_ADInplaceOrView
                                                                  : c10::DispatchKeySet());
    op.callBoxed(stack);
    return flattened(std::move(stack));
  };
}

}  // namespace ferrite
