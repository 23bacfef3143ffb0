#pragma once
#include <string>
#include <vector>

#include "cuda/schedule.h"
#include "cuda/writer.h"
#include "kernel/kernel.h"

namespace ferrite::cuda {

/// Writes a kernel's reductions: each thread's running totals, and how those that share an outer point combine them.
class ReductionCode {
 public:
  /// A thread has `owners` outer points.
  ReductionCode(Writer& out, const Kernel& kernel, const Schedule& schedule, int owners);

  /// Once, at the kernel's start.
  void set_up_shared_memory();
  /// Ahead of the first sweep over the thread's outer points.
  void start();
  void add(int at, int owner, const std::string& value);
  /// Ends the sweep of `reductions`.
  void finish(const std::vector<int>& reductions);
  /// For each outer point.
  [[nodiscard]] std::vector<std::string> results(int at) const;

 private:
  void set_up_cluster();
  void write_each(const std::vector<int>& reductions, std::string_view pattern);

  Writer& out_;
  const Kernel& kernel_;
  const Schedule& schedule_;
  int owners_;
  std::vector<int> all_;
  bool has_joined_cluster_ = false;
};

}  // namespace ferrite::cuda
