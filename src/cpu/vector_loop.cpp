#include "cpu/vector_loop.h"

#include <bit>
#include <numeric>

#include "cpu/notation.h"

namespace ferrite::cpu {
namespace {

/// From this many steps on, a wasted one is cheaper than compiling the body again for a narrower tail.
constexpr int64_t kManySteps = 8;

Step masked_step(Value first, Value end, int lanes) {
  const Value active = first.builder->lane_numbers(lanes, DType::i32) < convert(end - first, DType::i32);
  return {.first = first, .lanes = lanes, .alignment = lanes, .active = active, .fresh = active};
}

/// The one step for the last `left` indices of a constant extent.
Step constant_tail(Builder& builder, int64_t extent, int64_t left, Repeats repeats) {
  const auto lanes = static_cast<int>(std::bit_ceil(static_cast<uint64_t>(left)));
  if (lanes != left && repeats == Repeats::forbidden) {
    return masked_step(builder.constant(extent - left), builder.constant(extent), lanes);
  }
  Step step{.first = builder.constant(extent - lanes), .lanes = lanes, .alignment = std::gcd(extent, lanes)};
  if (lanes != left) step.fresh = builder.lane_numbers(lanes, DType::i32) >= lanes - left;
  return step;
}

}  // namespace

void vector_loop(const Range& range, const Expr& extent, int width, int tail_width, Repeats repeats,
                 const std::function<void(const Step&)>& body) {
  Builder& builder = *range.begin.builder;
  const auto whole_step = [&](Value first) { body({.first = first, .lanes = width, .alignment = width}); };
  const auto overlapping_steps = [&] {
    const Value last = range.end - width;
    loop_at_least_once(range.begin, range.end, width, [&](Value first) {
      body({.first = min(first, last), .lanes = width, .alignment = std::gcd(known_factor(extent), width)});
    });
  };
  const auto masked_steps = [&](Value begin) {
    loop(begin, range.end, tail_width, [&](Value first) { body(masked_step(first, range.end, tail_width)); });
  };

  if (known_factor(extent) % width == 0) {
    loop(range.begin, range.end, width, whole_step);
  } else if (extent.is_constant()) {
    const int64_t count = extent.constant();
    const int64_t left = count % width;
    if (repeats == Repeats::harmless && (2 * left > width || count >= kManySteps * width)) {
      overlapping_steps();
      return;
    }
    loop_at_least_once(range.begin, min(range.end, count - left), width, whole_step);
    builder.when(equal(range.end, count), [&] { body(constant_tail(builder, count, left, repeats)); });
  } else if (repeats == Repeats::harmless) {
    builder.when(range.end - range.begin >= width, overlapping_steps, [&] { masked_steps(range.begin); });
  } else {
    const Value whole_end = range.end & -width;
    loop(range.begin, whole_end, width, whole_step);
    masked_steps(whole_end);
  }
}

}  // namespace ferrite::cpu
