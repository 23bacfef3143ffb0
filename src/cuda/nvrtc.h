#pragma once
#include <string>

#include "support/shared_library.h"

namespace ferrite::cuda {

/// NVIDIA's compiler, loaded at run time. It may be used from several threads at once.
class Nvrtc {
 public:
  explicit Nvrtc(const std::string& library);

  struct Output {
    std::string cubin;
    /// Warnings, and the assembler's count of registers and spills.
    std::string log;
  };
  /// `architecture` is 90 for sm_90. `source` may include the device headers. Throws with the log on failure.
  [[nodiscard]] Output compile(const std::string& source, int architecture) const;

 private:
  SharedLibrary library_;
  int version_ = 0;  // 1204 for 12.4
};

}  // namespace ferrite::cuda
