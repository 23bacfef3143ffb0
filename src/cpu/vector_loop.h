#pragma once
#include <cstdint>
#include <functional>
#include <optional>

#include "cpu/builder.h"
#include "symbolic/expr.h"

namespace ferrite::cpu {

/// Indices [begin, end) of an axis.
struct Range {
  Value begin;
  Value end;
};

/// Consecutive indices of an axis, one to a lane.
struct Step {
  Value first;
  int lanes = 1;
  /// A constant that is known to divide `first`.
  int64_t alignment = 1;
  /// The lanes that lie inside the axis, if not all do. Lane 0 always does.
  std::optional<Value> active;
  /// The active lanes that no earlier step has covered, where the loop's `Repeats` asks for that and not all are such.
  std::optional<Value> fresh;
};

/// What the body of a loop can bear. Stepping back so that the last vector ends where the axis does is much cheaper
/// than masking, on most processors and for most types, but it runs some indices twice.
enum class Repeats : uint8_t {
  harmless,
  marked,     // it accumulates, so it needs `Step::fresh`
  forbidden,  // it overwrites what it reads
};

/// Covers `range` of an axis of `extent` with steps of up to `width` lanes. The body is emitted at most twice.
///
/// The range begins at a multiple of `width`, and ends at one or at `extent`. If the extent is constant, the range is
/// at least `width` long. `tail_width` is the width of masked steps where it is not.
void vector_loop(const Range& range, const Expr& extent, int width, int tail_width, Repeats repeats,
                 const std::function<void(const Step&)>& body);

}  // namespace ferrite::cpu
