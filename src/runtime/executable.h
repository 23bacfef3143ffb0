#pragma once
#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "program/program.h"
#include "runtime/host.h"

namespace ferrite {

/// A Program with its code. A run keeps its state to itself, so runs may overlap across threads.
class Executable {
 public:
  using BuildKernel = std::function<std::shared_ptr<const LoadedKernel>(const KernelRecipe&)>;

  Executable(Program program, BuildKernel build);

  [[nodiscard]] const Program& program() const { return program_; }

  /// The code of kernel `number`, which is built when it is first asked for.
  const LoadedKernel& kernel(int number) const;

  void run(Host& host) const;

 private:
  struct Code {
    std::atomic<const LoadedKernel*> ready = nullptr;
    std::shared_ptr<const LoadedKernel> owner;
  };

  Program program_;
  BuildKernel build_;
  mutable std::vector<Code> code_;
};

}  // namespace ferrite
