#pragma once
#include <string>
#include <vector>

#include "kernel/kernel.h"
#include "program/kernel_variant.h"

namespace ferrite {

/// Turns kernels into machine code for one processor. All methods may run on several threads at once.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend(Backend&&) = delete;
  Backend& operator=(const Backend&) = delete;
  Backend& operator=(Backend&&) = delete;
  virtual ~Backend() = default;

  /// The ways to run `kernel`, best first. A launch takes the first that serves it, and the last serves all.
  [[nodiscard]] std::vector<KernelVariant> schedule(const Kernel& kernel, Launches launches = Launches::single) const {
    return list_variants(kernel, launches);
  }

  /// The code that the runtime loads.
  [[nodiscard]] virtual std::string build(const std::string& recipe) const = 0;

  struct Listing {
    std::string text;
    std::string file_extension;
    std::string comment_marker;
  };
  /// The generated code, for people to read.
  [[nodiscard]] virtual Listing listing(const std::string& recipe) const = 0;

 private:
  [[nodiscard]] virtual std::vector<KernelVariant> list_variants(const Kernel& kernel, Launches launches) const = 0;
};

}  // namespace ferrite
