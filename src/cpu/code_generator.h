#pragma once
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "cpu/builder.h"
#include "cpu/processor.h"

namespace llvm {
class TargetMachine;
}  // namespace llvm

namespace ferrite::cpu {

enum class Output : uint8_t { object, assembly };

/// Runs LLVM's code generator, and none of its optimiser: what is emitted is already vectorised and hoisted.
/// Any number of threads may use it at once.
class CodeGenerator {
 public:
  explicit CodeGenerator(const Processor& processor);
  CodeGenerator(const CodeGenerator&) = delete;
  CodeGenerator(CodeGenerator&&) = delete;
  CodeGenerator& operator=(const CodeGenerator&) = delete;
  CodeGenerator& operator=(CodeGenerator&&) = delete;
  ~CodeGenerator();

  /// Compiles the function that `emit` builds. A fatal error in LLVM is thrown as an Error.
  [[nodiscard]] std::string generate(const std::function<void(Builder&)>& emit, Output output) const;

 private:
  [[nodiscard]] std::unique_ptr<llvm::TargetMachine> take_machine() const;

  Processor processor_;
  // A machine serves one thread at a time, and filling its tables costs as much as compiling a small kernel.
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<llvm::TargetMachine>> idle_machines_;
};

}  // namespace ferrite::cpu
