#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "cpu/builder.h"
#include "cpu/indexing.h"
#include "cpu/vector_loop.h"
#include "kernel/dependence.h"
#include "kernel/kernel.h"

namespace ferrite::cpu {

/// One place in the loop nest: the indices and values that are known there. A loop's body works on a copy, so what is
/// emitted outside a loop is reused inside it, and what is emitted inside is forgotten after it.
class Point {
 public:
  /// The entry of the function, outside all loops.
  Point(Builder& builder, const Kernel& kernel, std::span<const Dependence> dependences);

  [[nodiscard]] Point at(int axis, Value index) const { return across(axis, {.first = index}); }
  [[nodiscard]] Point across(int axis, const Step& step) const;

  /// Emits those of `statements` that are not yet emitted and whose axes all have an index here. Calling it at each
  /// level of a nest hoists every statement as far as it can go. Reductions are left to the caller.
  void run(std::span<const int> statements);

  [[nodiscard]] Value value(int statement) const;
  void define(int statement, Value value);
  /// Starts a scan afresh, for the loop along the inner axis that comes next.
  void start_scan(int statement);

  /// Reads or writes where `access`, a load or a store, does.
  [[nodiscard]] Value read(const Statement& access) const;
  void write(const Statement& access, Value value) const;
  /// The address that `access` has in lane 0.
  [[nodiscard]] Pointer address(const Statement& access) const;

  [[nodiscard]] const Indices& indices() const { return indices_; }
  [[nodiscard]] const Step& step() const { return step_; }

 private:
  [[nodiscard]] Value emit(int at);
  [[nodiscard]] Value scan(int at) const;
  [[nodiscard]] Value bind(const Statement& statement);
  [[nodiscard]] Value random(const Statement& statement) const;
  [[nodiscard]] std::optional<Value> mask_of(const Statement& statement, bool varies) const;

  Builder* builder_;
  const Kernel* kernel_;
  std::span<const Dependence> dependences_;
  std::vector<Pointer> buffers_;
  Indices indices_;
  uint64_t known_axes_ = 0;
  int vector_axis_ = -1;
  Step step_;
  std::vector<std::optional<Value>> values_;
  std::map<int, Variable> carries_;
};

}  // namespace ferrite::cpu
