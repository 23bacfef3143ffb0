#pragma once
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "kernel/kernel.h"
#include "program/kernel_variant.h"
#include "reference/corpus.h"
#include "reference/interpreter.h"

namespace ferrite::reference {

/// One launch of a case: its inputs in host memory, and the interpreter's answer.
///
///     Trial trial(each, sizes);
///     const KernelVariant& variant = trial.choose(variants);
///     run(variant, trial.arguments(), trial.evaluate(variant.tasks));
///     EXPECT_EQ(trial.mismatch(), "");
///
/// A buffer is just as long as the interpreter needed. Marked bytes surround it, and after them come pages that fault.
class Trial {
 public:
  /// With `alignment` 1, each buffer ends at a faulting page, so that even a stray read is caught.
  Trial(const Case& each, std::vector<int64_t> sizes, int alignment = 1);

  [[nodiscard]] const Kernel& kernel() const { return kernel_; }
  [[nodiscard]] bool expects_index_error() const { return expected_.index_error; }

  /// The launch's words, with host addresses.
  [[nodiscard]] std::span<int64_t> arguments() { return arguments_; }
  [[nodiscard]] std::span<std::byte> buffer(int slot) const { return buffers_[slot].data; }
  /// The buffer with the marked bytes around it: what to copy to a device and back. It starts at a page boundary.
  [[nodiscard]] std::span<std::byte> guarded_buffer(int slot) const { return buffers_[slot].guarded; }

  [[nodiscard]] int64_t evaluate(const Expr& over_sizes) const;
  [[nodiscard]] bool is_served_by(const KernelVariant& variant) const;
  [[nodiscard]] const KernelVariant& choose(const std::vector<KernelVariant>& variants) const;

  /// Puts back the inputs, for another run.
  void reset();
  /// How the buffers, or the marks around them, differ from what they should be; empty if they do not.
  /// After an index error, only marks and inputs are compared.
  [[nodiscard]] std::string mismatch() const;

 private:
  struct Memory {
    std::shared_ptr<void> mapping;
    std::span<std::byte> guarded;
    std::span<std::byte> data;
  };
  static Memory allocate(size_t bytes, size_t alignment);

  Kernel kernel_;
  std::vector<int64_t> sizes_;
  Contents contents_;
  Interpretation expected_;
  std::vector<Memory> buffers_;
  std::vector<int64_t> arguments_;
};

}  // namespace ferrite::reference
