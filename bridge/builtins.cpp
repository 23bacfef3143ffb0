#include "bridge/builtins.h"

#include <ATen/Context.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/stack.h>

#include <bitset>
#include <map>

#include "bridge/folded_weights.h"
#include "support/ranges.h"
#include "symbolic/division.h"
#include "types/builtins.h"

namespace ferrite {
namespace {

using Values = std::vector<c10::IValue>;

Values identity(const Values& given) { return given; }

constexpr int kBits = 64;

Values pack_integers(const Values& given) {
  const at::Tensor packed = at::empty({length(given), kBits}, at::kBool);
  bool* next = packed.mutable_data_ptr<bool>();
  for (const c10::IValue& integer : given) {
    const std::bitset<kBits> bits(integer.toInt());
    for (int k = 0; k < kBits; ++k) *next++ = bits[k];
  }
  return {packed};
}

Values unpack_integers(const Values& given) {
  const at::Tensor packed = given[0].toTensor().to(at::kCPU, at::kBool).contiguous();
  const bool* next = packed.const_data_ptr<bool>();
  Values integers;
  while (std::ssize(integers) < packed.size(0)) {
    std::bitset<kBits> bits;
    for (int k = 0; k < kBits; ++k) bits[k] = *next++;
    integers.emplace_back(static_cast<int64_t>(bits.to_ullong()));
  }
  return integers;
}

/// Serves both the reading and the exchange.
Values generator_state(const Values& given) {
  at::Generator generator = at::globalContext().defaultGenerator(c10::Device(given.back().toStringRef()));
  const std::scoped_lock lock(generator.mutex());
  const at::Tensor old = generator.get_state();
  if (given.size() > 1) generator.set_state(given[0].toTensor().to(at::kCPU, at::kByte));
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

int64_t quotient(int64_t a, int64_t b) {
  check(b != 0, "ZeroDivisionError: integer division or modulo by zero");
  return floor_div(a, b);
}

using Function = std::function<Values(const Values&)>;

template <class Operation>
Function on_integers(Operation operation) {
  return [=](const Values& given) {
    return Values{operation(given.front().toScalar().toLong(), given.back().toScalar().toLong())};
  };
}

const std::map<std::string_view, Function>& functions() {
  static const std::map<std::string_view, Function> kFunctions{
      {"builtin:eq", on_integers(std::equal_to())},
      {"builtin:ne", on_integers(std::not_equal_to())},
      {"builtin:lt", on_integers(std::less())},
      {"builtin:le", on_integers(std::less_equal())},
      {"builtin:gt", on_integers(std::greater())},
      {"builtin:ge", on_integers(std::greater_equal())},
      {"builtin:add", on_integers(std::plus())},
      {"builtin:sub", on_integers(std::minus())},
      {"builtin:mul", on_integers(std::multiplies())},
      {"builtin:floordiv", on_integers(quotient)},
      {"builtin:mod", on_integers([](int64_t a, int64_t b) { return a - (b * quotient(a, b)); })},
      {"builtin:sym_min", on_integers([](int64_t a, int64_t b) { return std::min(a, b); })},
      {"builtin:sym_max", on_integers([](int64_t a, int64_t b) { return std::max(a, b); })},
      {"builtin:sym_not", on_integers([](int64_t a, int64_t /*same*/) { return a == 0; })},
      {"builtin:and_", on_integers(std::logical_and())},
      {"builtin:or_", on_integers(std::logical_or())},
      {builtin::kIdentity, identity},
      {builtin::kPackIntegers, pack_integers},
      {builtin::kUnpackIntegers, unpack_integers},
      {builtin::kGeneratorState, generator_state},
      {builtin::kExchangeGeneratorState, generator_state},
      {builtin::kKeepFolded, keep_folded},
      {builtin::kRecallFolded, recall_folded},
      {builtin::kNewList, new_list},
      {builtin::kAppend, append},
      {builtin::kStack, stack}};
  return kFunctions;
}

}  // namespace

std::vector<std::string_view> builtin_names() {
  return mapped(functions(), [](const auto& entry) { return entry.first; });
}

BoundCall bind_builtin(const Callee& callee) {
  const bool has_state = callee.name == builtin::kFindFolded;
  check(has_state || functions().contains(callee.name), "there is no operator {}", callee.name);
  return [function = has_state ? make_folded_finder() : functions().at(callee.name), arguments = callee.arguments](
             std::span<c10::IValue* const> operands, const Registers& registers) {
    return function(mapped(arguments, [&](const auto& given) { return plain_value(given, operands, registers); }));
  };
}

}  // namespace ferrite
