#include "codegen/body_builder.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "graph/blame.h"
#include "support/ranges.h"

namespace ferrite {

using Kind = Statement::Kind;

int BodyBuilder::add(Statement statement) {
  std::vector<Statement>& body = call_->kernel.body;
  const auto [entry, is_new] =
      statements_.try_emplace({statement.kind, statement.dtype, statement.op, statement.operands, statement.exprs,
                               statement.slot, statement.literal, statement.mask},
                              length(body));
  if (!is_new) return entry->second;
  if (source_ != nullptr) statement.source = to_string(*source_);
  body.push_back(std::move(statement));
  return entry->second;
}

int BodyBuilder::number(DType dtype, const Argument& value, const std::string& role) {
  const auto* real = value.get<double>();
  const Expr bits = real != nullptr ? Expr(std::bit_cast<int64_t>(*real)) : std::get<Expr>(value.value);
  if (role.empty() && real != nullptr && (bits == 0 || std::abs(*real) == 1 || std::isinf(*real))) {
    return add({.kind = Kind::constant, .dtype = dtype, .literal = *real});
  }
  if (role.empty() && real == nullptr && (dtype != DType::i64 || bits == 0 || bits == 1)) {
    return add({.kind = Kind::constant, .dtype = dtype, .literal = bits.constant()});
  }
  const auto [entry, is_new] = arguments_.try_emplace({dtype, bits, role}, length(call_->scalars));
  if (is_new) {
    call_->scalars.push_back(value);
    call_->kernel.arguments.push_back(dtype);
  }
  return add({.kind = Kind::argument, .dtype = dtype, .slot = entry->second});
}

int BodyBuilder::buffer_slot(Value buffer, DType dtype, bool is_written) {
  std::vector<BufferArgument>& buffers = call_->buffers;
  const auto slot = static_cast<int>(std::ranges::find(buffers, buffer, &BufferArgument::buffer) - buffers.begin());
  if (slot == length(buffers)) {
    buffers.push_back({buffer});
    call_->kernel.buffers.push_back({dtype});
  }
  call_->kernel.buffers[slot].is_written |= is_written;
  return slot;
}

Expr BodyBuilder::bind(int value, const Expr& limit, std::optional<int> mask, const std::string& complaint) {
  const int next = length(call_->kernel.axes()) + length(bound_);
  const int id = bound_.try_emplace({value, limit, mask}, next).first->second;
  add({.kind = Kind::bind,
       .dtype = DType::i64,
       .operands = {value},
       .exprs = {limit},
       .slot = id,
       .mask = mask,
       .complaint = complaint});
  return Expr::index(id, limit);
}

}  // namespace ferrite
