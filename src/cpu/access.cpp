#include "cpu/access.h"

#include <algorithm>

#include "cpu/notation.h"
#include "cpu/operations.h"

namespace ferrite::cpu {
namespace {

Pointer spill(Value value) {
  const Pointer array = value.builder->stack_array(value.dtype, value.lanes);
  value.builder->store(array, value);
  return array;
}

/// The way out where the processor has no masked access: a loop over the lanes, in which those that are off go to
/// `dummy`. LLVM would unroll it into a branch per lane, which takes long to compile.
void for_each_lane(Pointer first, const LaneOffsets& offsets, Value mask, Pointer dummy,
                   const std::function<void(Value lane, Pointer element)>& visit) {
  Builder& builder = *mask.builder;
  const Pointer is_on = spill(mask);
  const Pointer deltas = offsets.stride ? Pointer{} : spill(convert(offsets.deltas, DType::i64));
  loop(builder.constant(0), builder.constant(mask.lanes), 1, [&](Value lane) {
    const Value delta = offsets.stride ? lane * *offsets.stride : builder.load(builder.offset(deltas, lane));
    visit(lane, builder.select(builder.load(builder.offset(is_on, lane)), builder.offset(first, delta), dummy));
  });
}

Value load_lane_by_lane(Pointer first, const LaneOffsets& offsets, Value mask) {
  Builder& builder = *mask.builder;
  const Pointer loaded = builder.stack_array(first.dtype, mask.lanes);
  for_each_lane(first, offsets, mask, builder.zeros(first.dtype), [&](Value lane, Pointer element) {
    builder.store(builder.offset(loaded, lane), builder.load(element));
  });
  return builder.load(loaded, mask.lanes);
}

/// Whether whole vectors, shuffled, beat a gather or a scatter.
bool is_dense(const LaneOffsets& offsets) {
  return offsets.stride >= -1 && offsets.stride <= std::clamp(offsets.deltas.lanes / 2, 2, kWidestDenseStride);
}

/// Where the vectors start that cover the elements of a positive stride. The last ends at the last element.
std::vector<int> covering_vectors(int stride, int lanes) {
  return mapped(sequence(0, stride), [&](int k) { return std::min(k * lanes, (lanes - 1) * (stride - 1)); });
}

/// A uniform mask turns the address to some zeros, which needs neither a branch nor a masked instruction.
Value load_dense(Builder& builder, Pointer first, int64_t stride, int lanes, std::optional<Value> uniform_mask) {
  const auto load_at = [&](int delta) {
    const Pointer address = builder.offset(first, builder.constant(delta));
    return builder.load(uniform_mask ? builder.select(*uniform_mask, address, builder.zeros(first.dtype)) : address,
                        lanes);
  };
  if (stride == -1) return reversed(load_at(1 - lanes));
  if (stride <= 1) return load_at(0);
  std::optional<Value> gathered;
  for (const int start : covering_vectors(static_cast<int>(stride), lanes)) {
    const Value part = load_at(start);
    gathered = shuffle(gathered.value_or(part), part, lanes, [&](int lane) {
      const int within = static_cast<int>(lane * stride) - start;
      return within >= 0 && within < lanes ? lanes + within : lane;
    });
  }
  return gathered.value_or(Value());
}

/// The elements in between are masked off, since they may be another thread's.
void store_dense(Pointer first, int stride, Value value) {
  Builder& builder = *value.builder;
  const int lanes = value.lanes;
  for (const int start : covering_vectors(stride, lanes)) {
    const Value position = builder.lane_numbers(lanes, DType::i32) + start;
    builder.store(builder.offset(first, builder.constant(start)),
                  shuffle(value, value, lanes, [&](int lane) { return (start + lane) / stride; }),
                  equal(position / stride * stride, position));
  }
}

Value load_masked(Pointer first, const LaneOffsets& offsets, Value mask) {
  Builder& builder = *mask.builder;
  const int lanes = mask.lanes;
  const bool can_mask = builder.processor().can_mask(first.dtype);
  if (can_mask && offsets.stride == 1) return builder.load(first, lanes, mask);
  if (can_mask && offsets.stride == -1) {
    return reversed(builder.load(builder.offset(first, builder.constant(1 - lanes)), lanes, reversed(mask)));
  }
  if (can_mask && offsets.stride == 2) {
    const Value pairs = builder.load(first, 2 * lanes, interleave(mask, broadcast(like(mask, 0), lanes)));
    return shuffle(pairs, pairs, lanes, [](int lane) { return 2 * lane; });
  }
  if (can_mask && byte_size(first.dtype) >= 4)
    return builder.gather(builder.offset(first, offsets.deltas), lanes, mask);
  if (!is_dense(offsets)) return load_lane_by_lane(first, offsets, mask);
  // Away from the edges of a pad or a concatenation, the lanes all agree.
  const Value any_on = builder.any(mask);
  const Variable loaded = builder.variable(broadcast(builder.constant(0, first.dtype), lanes));
  builder.when(
      any_on & builder.any(~mask), [&] { loaded.set(load_lane_by_lane(first, offsets, mask)); },
      [&] { loaded.set(load_dense(builder, first, offsets.stride.value_or(0), lanes, any_on)); });
  return loaded.get();
}

}  // namespace

Value load_lanes(Pointer buffer, const LaneOffsets& offsets, std::optional<Value> mask) {
  Builder& builder = *offsets.base.builder;
  const Pointer first = builder.offset(buffer, offsets.base);
  const int lanes = offsets.deltas.lanes;
  const bool mask_varies = mask && !mask->is_uniform();
  if (!mask_varies && is_dense(offsets)) return load_dense(builder, first, offsets.stride.value_or(0), lanes, mask);
  if (!mask_varies && offsets.repeats > 1) {
    const Value distinct = load_dense(builder, first, 1, lanes / offsets.repeats, mask);
    return shuffle(distinct, distinct, lanes, [&](int lane) { return lane / offsets.repeats; });
  }
  if (!mask) return builder.gather(builder.offset(first, offsets.deltas), lanes, {});
  if (lanes == 1) return select(*mask, load_dense(builder, first, 0, 1, builder.any(*mask)), 0);
  return load_masked(first, offsets, broadcast(*mask, lanes));
}

void store_lanes(Pointer buffer, const LaneOffsets& offsets, Value value, std::optional<Value> mask) {
  Builder& builder = *value.builder;
  const Pointer first = builder.offset(buffer, offsets.base);
  const int lanes = std::max(offsets.deltas.lanes, value.lanes);
  value = broadcast(value, lanes);
  if (lanes == 1) {
    builder.store(first, value);
  } else if (offsets.stride == 1 && (!mask || builder.processor().can_mask(value.dtype))) {
    builder.store(first, value, mask);
  } else if (!mask && offsets.stride > 1 && is_dense(offsets) && builder.processor().can_mask(value.dtype)) {
    store_dense(first, static_cast<int>(offsets.stride.value_or(0)), value);
  } else if (!mask) {
    builder.scatter(builder.offset(first, broadcast(offsets.deltas, lanes)), value);
  } else {
    const Pointer values = spill(value);
    for_each_lane(first, offsets, *mask, builder.stack_array(value.dtype, 1), [&](Value lane, Pointer element) {
      builder.store(element, builder.load(builder.offset(values, lane)));
    });
  }
}

void accumulate_lanes(ScalarOp op, Pointer buffer, const LaneOffsets& offsets, Value value, std::optional<Value> mask) {
  Builder& builder = *value.builder;
  const auto combined = [&](Value old, Value added) { return compute(op, {old, added}, value.dtype); };
  if (value.is_uniform() || offsets.stride == 1) {
    store_lanes(buffer, offsets, combined(load_lanes(buffer, offsets, mask), value), mask);
    return;
  }
  const Pointer values = spill(value);
  for_each_lane(builder.offset(buffer, offsets.base), offsets,
                mask.value_or(broadcast(builder.constant(1, DType::boolean), value.lanes)),
                builder.stack_array(value.dtype, 1), [&](Value lane, Pointer element) {
                  builder.store(element, combined(builder.load(element), builder.load(builder.offset(values, lane))));
                });
}

}  // namespace ferrite::cpu
