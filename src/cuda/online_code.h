#pragma once
#include <span>
#include <string>
#include <vector>

#include "cuda/online_sums.h"
#include "cuda/reduction_code.h"
#include "cuda/statement_code.h"

namespace ferrite::cuda {

/// Writes the sums that one loop over a row takes on behalf of the next sweep. A thread has one row.
class OnlineCode {
 public:
  OnlineCode(Writer& out, StatementCode& code, const Kernel& kernel) : out_(out), code_(code), kernel_(kernel) {}

  /// Ahead of the loop.
  void start(std::vector<OnlineSum> sums);
  /// After the statements of each of its steps.
  void take(std::span<const Point> elements);
  [[nodiscard]] bool is_open() const { return !sums_.empty(); }
  /// In place of the next sweep, once the centres are known.
  void finish(ReductionCode& reductions);

 private:
  /// One of each kind for each `x`.
  [[nodiscard]] std::vector<OnlineSum> distinct_sums() const;

  Writer& out_;
  StatementCode& code_;
  const Kernel& kernel_;
  std::vector<OnlineSum> sums_;
};

}  // namespace ferrite::cuda
