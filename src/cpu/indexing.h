#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "cpu/builder.h"
#include "symbolic/expr.h"

namespace ferrite::cpu {

/// An integer in each lane, held as `base + deltas` so that most of the arithmetic is scalar.
struct LaneOffsets {
  Value base;    // a uniform i64
  Value deltas;  // i32 where that is known to be enough, else i64
  /// Set if lane k's delta is k times a small constant.
  std::optional<int64_t> stride;
  /// If above 1, lane k's delta is k over this, which divides the number of lanes.
  int repeats = 1;

  [[nodiscard]] Value sum() const;
};

/// The values of sizes and indices at one place in the loop nest, and of the expressions over them.
class Indices {
 public:
  Indices(Builder& builder, std::vector<Value> sizes) : builder_(&builder), sizes_(std::move(sizes)) {}

  void set(int id, Value index) { indices_[id] = index; }
  /// Lane k gets `first + k`. `alignment` divides `first`.
  void set_consecutive(int id, Value first, int lanes, int64_t alignment);

  /// Computes the divisions in `expr` that no longer change, for the places inside this one to use.
  void hoist_divisions(const Expr& expr);

  /// The value in lane 0, of an expression that is linear across the lanes.
  [[nodiscard]] Value uniform(const Expr& expr) const;
  [[nodiscard]] LaneOffsets per_lane(const Expr& expr) const;
  [[nodiscard]] Value is_nonnegative(const Expr& expr) const;

 private:
  struct Arithmetic;

  [[nodiscard]] bool varies(const Expr& expr) const;

  Builder* builder_;
  std::vector<Value> sizes_;
  std::map<int, Value> indices_;
  int vector_axis_ = -1;
  int lanes_ = 1;
  int64_t alignment_ = 1;
  std::map<Atom, Value> divisions_;
};

}  // namespace ferrite::cpu
