#pragma once
#include <ATen/core/ivalue.h>

#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "bridge/operator_call.h"
#include "runtime/executable.h"

namespace ferrite {

/// An Executable that runs on PyTorch's tensors, allocators, streams, threads and generators. It needs no GIL.
class TorchProgram {
 public:
  explicit TorchProgram(std::unique_ptr<Executable> executable);

  [[nodiscard]] const Program& program() const { return executable_->program(); }

  /// The program's inputs are both lists. It takes the arguments by value, so that each is freed after its last use.
  /// The outputs after the first `handed_out` are not for the user.
  [[nodiscard]] std::vector<c10::IValue> run(std::vector<c10::IValue> arguments, std::span<const c10::IValue> constants,
                                             int handed_out = std::numeric_limits<int>::max()) const;

 private:
  std::unique_ptr<Executable> executable_;
  std::vector<BoundCall> calls_;
  bool calls_triton_;
};

}  // namespace ferrite
