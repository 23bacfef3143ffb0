#pragma once
#include <memory>
#include <string>

#include "kernel/backend.h"

namespace ferrite {

struct CudaTarget {
  int major;
  int minor;
  int multiprocessors;
  /// For example "libnvrtc.so.13": already loaded by PyTorch, or on the path. It is opened by the first build.
  std::string nvrtc_library;
};

/// Throws if the target is older than sm_80.
std::unique_ptr<Backend> make_cuda_backend(CudaTarget target);

}  // namespace ferrite
