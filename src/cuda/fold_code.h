#pragma once
#include <span>
#include <string>
#include <vector>

#include "cuda/layout.h"
#include "cuda/memory_code.h"
#include "cuda/writer.h"

namespace ferrite::cuda {

/// Writes a kernel's folds. A block takes one part, and a thread the same columns of each of its rows, so their totals
/// stay in its registers.
class FoldCode {
 public:
  FoldCode(Writer& out, MemoryCode& memory, const Kernel& kernel, const Schedule& schedule, const Layout& layout);

  /// Ahead of the loop over rows.
  void start();
  /// `values` are the operands of fold `at` for all of the layout's elements.
  void add(int at, std::span<const std::string> values);
  /// After the loop: combines the totals of the threads that share a column, and stores them.
  void finish();

 private:
  [[nodiscard]] std::string total(int at, int column) const;

  Writer& out_;
  MemoryCode& memory_;
  const Kernel& kernel_;
  const Schedule& schedule_;
  const Layout& layout_;
  std::vector<int> folds_;
  int columns_;     // of a thread
  int widest_ = 1;  // bytes of a total
  int run_;         // how many columns go through shared memory at a time
};

}  // namespace ferrite::cuda
