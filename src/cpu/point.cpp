#include "cpu/point.h"

#include <array>
#include <numeric>

#include "cpu/access.h"
#include "cpu/notation.h"
#include "cpu/operations.h"
#include "cpu/random.h"
#include "support/error.h"

namespace ferrite::cpu {
namespace {

using Kind = Statement::Kind;

Pointer launch_word(Builder& builder, int position, DType dtype = DType::i64) {
  return {builder.offset(builder.parameters().arguments, builder.constant(position)).ir, dtype};
}

std::vector<Value> load_sizes(Builder& builder, const Kernel& kernel) {
  return mapped(sequence(0, kernel.size_count),
                [&](int size) { return builder.load(launch_word(builder, length(kernel.buffers) + size)); });
}

Value identity(Builder& builder, const Statement& scan) {
  return builder.constant(identity_of(scan.op, scan.dtype), scan.dtype);
}

}  // namespace

Point::Point(Builder& builder, const Kernel& kernel, std::span<const Dependence> dependences)
    : builder_(&builder),
      kernel_(&kernel),
      dependences_(dependences),
      indices_(builder, load_sizes(builder, kernel)),
      values_(kernel.body.size()) {
  for (const Buffer& buffer : kernel.buffers) {
    buffers_.push_back(builder.load_pointer(launch_word(builder, length(buffers_)), buffer.dtype));
  }
}

Point Point::across(int axis, const Step& step) const {
  Point inside = *this;
  inside.indices_.set_consecutive(axis, step.first, step.lanes, step.alignment);
  inside.known_axes_ |= uint64_t{1} << static_cast<unsigned>(axis);
  if (step.lanes > 1) {
    inside.vector_axis_ = axis;
    inside.step_ = step;
  }
  return inside;
}

void Point::run(std::span<const int> statements) {
  for (const int at : statements) {
    const Statement& statement = kernel_->body[at];
    if (values_[at] || statement.kind == Kind::reduce) continue;
    for (const Expr& expr : statement.exprs) indices_.hoist_divisions(expr);
    if ((dependences_[at].axes & ~known_axes_) == 0) values_[at] = emit(at);
  }
}

Value Point::value(int statement) const {
  const std::optional<Value>& value = values_[statement];
  if (!value) fail("%{} is used before it is emitted", statement);
  return *value;
}

void Point::define(int statement, Value value) { values_[statement] = value; }

void Point::start_scan(int statement) {
  const bool varies = vector_axis_ >= 0 && dependences_[statement].varies_along(vector_axis_);
  carries_.emplace(statement, builder_->variable(
                                  broadcast(identity(*builder_, kernel_->body[statement]), varies ? step_.lanes : 1)));
}

Value Point::read(const Statement& access) const {
  const LaneOffsets offsets = indices_.per_lane(access.exprs[0]);
  return load_lanes(buffers_[access.slot], offsets, mask_of(access, !offsets.deltas.is_uniform()));
}

void Point::write(const Statement& access, Value value) const {
  const LaneOffsets offsets = indices_.per_lane(access.exprs[0]);
  if (access.accumulates()) {
    accumulate_lanes(access.op, buffers_[access.slot], offsets, broadcast(value, step_.lanes), step_.active);
  } else {
    store_lanes(buffers_[access.slot], offsets, value, step_.active);
  }
}

Pointer Point::address(const Statement& access) const {
  return builder_->offset(buffers_[access.slot], indices_.uniform(access.exprs[0]));
}

/// Lane 0 is always active, so what is the same in all lanes needs only the statement's own mask.
std::optional<Value> Point::mask_of(const Statement& statement, bool varies) const {
  if (!statement.mask) return varies ? step_.active : std::nullopt;
  const Value mask = value(*statement.mask);
  return step_.active && (varies || !mask.is_uniform()) ? mask & *step_.active : mask;
}

Value Point::emit(int at) {
  const Statement& statement = kernel_->body[at];
  switch (statement.kind) {
    case Kind::constant:
      return builder_->constant(statement.literal, statement.dtype);
    case Kind::argument:
      return builder_->load(
          launch_word(*builder_, length(buffers_) + kernel_->size_count + statement.slot, statement.dtype));
    case Kind::index:
      return indices_.per_lane(statement.exprs[0]).sum();
    case Kind::in_range: {
      // Uniform conditions are combined while they are still scalars.
      std::array all{builder_->constant(1, DType::boolean), builder_->constant(1, DType::boolean)};
      for (const Expr& expr : statement.exprs) {
        const Value holds = indices_.is_nonnegative(expr);
        Value& group = holds.is_uniform() ? all[0] : all[1];
        group = group & holds;
      }
      return all[0] & all[1];
    }
    case Kind::load:
      return read(statement);
    case Kind::map:
      return compute(statement.op, mapped(statement.operands, [&](int used) { return value(used); }), statement.dtype);
    case Kind::scan:
      return scan(at);
    case Kind::random:
      return random(statement);
    case Kind::bind:
      return bind(statement);
    case Kind::store:
      write(statement, value(statement.operands[0]));
      break;
    case Kind::reduce:
      break;
  }
  return {};
}

/// Lanes that are not active come last, so no active one depends on them.
Value Point::scan(int at) const {
  const Statement& statement = kernel_->body[at];
  const Variable& carry = carries_.at(at);
  const auto after_carry = [&](Value part) { return compute(statement.op, {carry.get(), part}, statement.dtype); };
  const Value element = value(statement.operands[0]);
  if (vector_axis_ < length(kernel_->outer)) {
    carry.set(after_carry(element));
    return carry.get();
  }
  const Value own = scan_lanes(statement.op, broadcast(element, step_.lanes), identity(*builder_, statement));
  const Value result = after_carry(own);
  carry.set(after_carry(slice(own, own.lanes - 1, 1)));
  return result;
}

/// Leaves the function at a bad index, so that nothing after it needs to clamp.
Value Point::bind(const Statement& statement) {
  Value index = value(statement.operands[0]);
  const Value limit = max(indices_.uniform(statement.exprs[0]), 0);
  Value is_bad = reinterpret(index, DType::u64) >= reinterpret(limit, DType::u64);
  if (const std::optional<Value> mask = mask_of(statement, !index.is_uniform())) {
    is_bad = is_bad & *mask;
    index = select(*mask, index, 0);
  }
  builder_->rarely(builder_->any(is_bad), [&] {
    const Pointer fault = builder_->parameters().fault;
    builder_->store(fault, fold_lanes(ScalarOp::max, reinterpret(index, DType::u64)));
    builder_->store(builder_->offset(fault, builder_->constant(1)), limit);
    builder_->store(builder_->offset(fault, builder_->constant(2)),
                    builder_->constant(statement.slot - length(kernel_->axes())));
    builder_->return_failure();
  });
  indices_.set(statement.slot, index);
  return index;
}

Value Point::random(const Statement& statement) const {
  const Expr& position = statement.exprs[0];
  const LaneOffsets positions = indices_.per_lane(position);
  bool starts_block = false;
  if (positions.stride == 1) {
    const Expr start_of_axis = position - Expr::index(vector_axis_, kernel_->axes()[vector_axis_]);
    starts_block = std::gcd(known_factor(start_of_axis), step_.alignment) % 4 == 0;
  }
  return random_value(statement.dtype, value(statement.operands[0]), value(statement.operands[1]), positions,
                      starts_block);
}

}  // namespace ferrite::cpu
