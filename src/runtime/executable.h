#pragma once
#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "program/program.h"
#include "runtime/host.h"
#include "runtime/stretch.h"

namespace ferrite {

class Replayer;

/// A Program with its code. A run keeps its state to itself, so runs may overlap across threads.
class Executable {
 public:
  using BuildKernel = std::function<std::shared_ptr<const LoadedKernel>(const KernelRecipe&)>;

  Executable(Program program, BuildKernel build);
  Executable(const Executable&) = delete;
  Executable(Executable&&) = delete;
  Executable& operator=(const Executable&) = delete;
  Executable& operator=(Executable&&) = delete;
  ~Executable();

  /// Lets runs replay their work as CUDA graphs, where that is faster. It comes before the first run.
  void allow_replay(const CanRecord& can_record);

  [[nodiscard]] const Program& program() const { return program_; }
  /// How many slots the host must have: the program's, and some for the executor's own use.
  [[nodiscard]] int slot_count() const { return program_.slot_count + spare_slots_; }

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
  int spare_slots_ = 1;
  std::vector<std::unique_ptr<Replayer>> replayers_;  // by first instruction
};

}  // namespace ferrite
