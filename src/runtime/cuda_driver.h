#pragma once
#include <array>
#include <string>

#include "support/error.h"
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
  static constexpr int kRelaxedCapture = 2;

  /// Throws if the driver cannot be loaded, or finds no GPU.
  static const CudaDriver& get();

  template <class... Parameters>
  auto* function(const char* name) const {
    return library_.function<Status(Parameters...)>(name);
  }

  /// A function that is looked up once, and throws if it fails.
  template <class... Parameters>
  auto bind(const char* name) const {
    return [this, name, found = function<Parameters...>(name)](Parameters... arguments) {
      expect_success(found(arguments...), name);
    };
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

  /// Lets this thread make calls that the driver forbids, as a precaution, while any stream is being captured.
  class RelaxedCapture {
   public:
    explicit RelaxedCapture(const CudaDriver& driver);
    RelaxedCapture(const RelaxedCapture&) = delete;
    RelaxedCapture(RelaxedCapture&&) = delete;
    RelaxedCapture& operator=(const RelaxedCapture&) = delete;
    RelaxedCapture& operator=(RelaxedCapture&&) = delete;
    ~RelaxedCapture() { exchange_(&mode_); }

   private:
    Status (*exchange_)(int*);
    int mode_ = kRelaxedCapture;
  };

 private:
  CudaDriver();
  [[noreturn]] void throw_error(Status status, const char* name) const;

  SharedLibrary library_;
  Status (*get_current_context_)(void**);
  Status (*push_context_)(void*);
  Status (*pop_context_)(void**);
};

/// One launch of a loaded kernel.
struct GridLaunch {
  void* function;
  std::array<unsigned, 3> blocks;
  unsigned threads;
  void** parameters;
  /// The kernel itself waits for those before it, so it may be set up while they run.
  bool starts_early;
  unsigned shared_bytes = 0;

  /// The function's context is current.
  void start(void* stream) const;
};

}  // namespace ferrite
