#pragma once
#include <ATen/core/ivalue.h>

#include <memory>
#include <vector>

#include "bridge/operator_call.h"
#include "runtime/executable.h"

namespace ferrite {

/// An Executable that runs on PyTorch's tensors, allocators, streams, threads and generators. It needs no GIL.
class TorchProgram {
 public:
  /// `calls` has one entry for each of the program's callees.
  TorchProgram(std::unique_ptr<Executable> executable, std::vector<BoundCall> calls);

  /// Takes the inputs by value, so that each is freed after its last use.
  [[nodiscard]] std::vector<c10::IValue> run(std::vector<c10::IValue> inputs) const;

 private:
  std::unique_ptr<Executable> executable_;
  std::vector<BoundCall> calls_;
};

}  // namespace ferrite
