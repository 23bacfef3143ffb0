#pragma once
#include <string>

#include "support/shared_library.h"

namespace ferrite {

struct CudaDeviceFacts {
  int major;
  int minor;
  int multiprocessors;
};

/// Throws if there is no driver, or no such device.
CudaDeviceFacts describe_cuda_device(int device);

/// NVIDIA's driver library, loaded and initialised on first use. Its functions are declared where they are called, so
/// that the build needs no CUDA toolkit.
class CudaDriver {
 public:
  using Status = int;

  /// Throws if the driver cannot be loaded, or finds no GPU.
  static const CudaDriver& get();

  template <class... Parameters>
  auto* function(const char* name) const {
    return library_.function<Status(Parameters...)>(name);
  }

  /// Calls a function whose parameters have exactly the types of `arguments`, and throws if it fails.
  template <class... Arguments>
  void call(const char* name, Arguments... arguments) const {
    expect_success(function<Arguments...>(name)(arguments...), name);
  }

  void expect_success(Status status, const char* name) const {
    if (status != 0) throw_error(status, name);
  }

  /// The context that PyTorch and the CUDA runtime use for `device`. It is never released.
  [[nodiscard]] void* primary_context(int device) const;

  /// Makes a context current in this thread, and afterwards puts back the one that was.
  class ContextScope {
   public:
    ContextScope(const CudaDriver& driver, void* context);
    ContextScope(const ContextScope&) = delete;
    ContextScope(ContextScope&&) = delete;
    ContextScope& operator=(const ContextScope&) = delete;
    ContextScope& operator=(ContextScope&&) = delete;
    ~ContextScope();

   private:
    const CudaDriver* driver_;
    bool pushed_ = false;
  };

 private:
  CudaDriver();
  [[noreturn]] void throw_error(Status status, const char* name) const;

  SharedLibrary library_;
  Status (*get_current_context_)(void**);
  Status (*push_context_)(void*);
  Status (*pop_context_)(void**);
};

}  // namespace ferrite
