#include "bridge/builtins.h"

#include <ATen/Context.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>

#include <map>

#include "support/ranges.h"
#include "types/builtins.h"

namespace ferrite {
namespace {

using Values = std::vector<c10::IValue>;

Values identity(const Values& given) { return given; }

Values pack_integers(const Values& given) {
  const std::vector<int64_t> integers = mapped(given, [](const c10::IValue& value) { return value.toInt(); });
  return {at::tensor(integers, at::kLong)};
}

/// Serves both the reading and the exchange.
Values generator_state(const Values& given) {
  at::Generator generator = at::globalContext().defaultGenerator(c10::Device(given.back().toStringRef()));
  const std::scoped_lock lock(generator.mutex());
  const at::Tensor old = generator.get_state();
  if (given.size() > 1) generator.set_state(given[0].toTensor());
  return {old};
}

Values new_list(const Values& /*given*/) { return {c10::List<at::Tensor>()}; }

Values append(const Values& given) {
  given[0].toTensorList().push_back(given[1].toTensor());
  return {};
}

Values stack(const Values& given) {
  const std::vector<at::Tensor> rows = given[0].toTensorVector();
  return {rows.empty() ? at::stack(given[1].toTensor()) : at::stack(rows)};
}

}  // namespace

BoundCall bind_builtin(const Callee& callee) {
  static const std::map<std::string_view, Values (*)(const Values&)> kFunctions{
      {builtin::kIdentity, identity},
      {builtin::kPackIntegers, pack_integers},
      {builtin::kGeneratorState, generator_state},
      {builtin::kExchangeGeneratorState, generator_state},
      {builtin::kNewList, new_list},
      {builtin::kAppend, append},
      {builtin::kStack, stack}};
  const auto found = kFunctions.find(callee.name);
  check(found != kFunctions.end(), "there is no operator {}", callee.name);
  return [function = found->second, arguments = callee.arguments](std::span<c10::IValue* const> operands,
                                                                  const Registers& registers) {
    return function(mapped(arguments, [&](const auto& given) { return plain_value(given, operands, registers); }));
  };
}

}  // namespace ferrite
