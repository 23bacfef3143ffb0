#pragma once
#include <map>
#include <string>
#include <vector>

#include "cuda/schedule.h"
#include "cuda/writer.h"
#include "kernel/kernel.h"

namespace ferrite::cuda {

/// Writes a kernel's scans. The threads of a row share one; a column is one thread's alone.
class ScanCode {
 public:
  ScanCode(Writer& out, const Kernel& kernel, const Schedule& schedule)
      : out_(out), kernel_(kernel), schedule_(schedule) {}

  /// Starts the scans among `statements` afresh, ahead of a sweep.
  void start(const std::vector<int>& statements);

  /// The results of scan `at` for the thread's elements in one step, whose operands are `values`.
  std::vector<std::string> write(int at, std::vector<std::string> values);

 private:
  std::string combined(const Statement& scan, const std::string& earlier, const std::string& later);

  Writer& out_;
  const Kernel& kernel_;
  const Schedule& schedule_;
  /// For each scan, the array that holds what earlier steps gave for each outer point of the thread.
  std::map<int, std::string> carries_;
};

}  // namespace ferrite::cuda
