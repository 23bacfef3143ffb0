#pragma once
#include <any>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "program/program.h"
#include "runtime/loaded_kernel.h"

namespace ferrite {

/// The registers of one run.
class Registers {
 public:
  explicit Registers(int count) : values_(count) {}

  int64_t& operator[](Register at) { return values_[at]; }
  int64_t operator()(const Number& number) const {
    return static_cast<int64_t>(static_cast<uint64_t>(values_[number.base]) + number.addend);
  }

 private:
  std::vector<int64_t> values_;
};

/// From the first element to the end of the last.
inline int64_t bytes_spanned(const TensorSpec& spec, const Registers& registers) {
  int64_t elements = 1;
  for (size_t d = 0; d < spec.sizes.size(); ++d) {
    if (registers(spec.sizes[d]) == 0) return 0;
    elements += (registers(spec.sizes[d]) - 1) * registers(spec.strides[d]);
  }
  return elements * byte_size(spec.dtype);
}

struct RandomState {
  int64_t seed;
  int64_t offset;
};

struct BlasSettings {
  /// How the parts of a sum that is split along K may be added.
  enum class SplitSums : uint8_t { any, in_float32, none };

  int major_version;  // of cuBLASLt
  bool allows_tf32;
  SplitSums of_f16;
  SplitSums of_bf16;
};

/// A range of device memory.
struct Extent {
  int64_t address = 0;
  int64_t bytes = 0;
};

/// The memory that a recording uses between its nodes. All recordings for one stream share it.
struct Scratch {
  std::shared_ptr<void> owner;
  /// Keeps the memory mapped. It expires if the host moves on to other memory, and the recording is then stale.
  std::weak_ptr<void> memory;
};

/// What a run needs besides, to replay its work on the current stream of one GPU. No allocation may launch anything.
class ReplayHost {
 public:
  /// All that a library call can tell about a value, but for its elements.
  struct Appearance {
    Extent memory;
    int64_t form;  // a hash of a tensor's dtype, sizes and strides, or of a number
  };

  ReplayHost() = default;
  ReplayHost(const ReplayHost&) = delete;
  ReplayHost(ReplayHost&&) = delete;
  ReplayHost& operator=(const ReplayHost&) = delete;
  ReplayHost& operator=(ReplayHost&&) = delete;
  virtual ~ReplayHost() = default;

  /// Differs where the libraries would choose other kernels.
  virtual int64_t library_settings() = 0;
  /// Nothing for a value that a recording cannot use, such as a tensor on another device.
  virtual std::optional<Appearance> inspect(Slot slot) = 0;
  /// What `build` needs to make a value of the same form. A tensor's elements are left undefined.
  virtual std::any blueprint(Slot slot) = 0;
  virtual void build(Slot slot, const std::any& blueprint) = 0;
  virtual void copy_elements(Slot to, Slot from) = 0;

  /// Whether the user gets output `number`, and may keep it. Others go back to a program, as saved tensors do.
  virtual bool hands_out(int number) = 0;
  /// What `work` allocates comes from memory that only programs use, so that each call finds the same addresses.
  virtual void allocate_steadily(const std::function<void()>& work) = 0;

  /// Runs `work` with another stream as the current one, which may be captured, and with scratch memory for all that
  /// it allocates. Throws an Error if that cannot be done.
  virtual Scratch record(const std::function<void()>& work) = 0;
  /// A graph that uses this memory is queued, which must end before the memory is unmapped.
  virtual void note_launch(void* scratch_memory) = 0;
};

/// What one run of a Program needs from the system around it. The host owns the slots, and has filled the inputs'.
class Host {
 public:
  Host() = default;
  Host(const Host&) = delete;
  Host(Host&&) = delete;
  Host& operator=(const Host&) = delete;
  Host& operator=(Host&&) = delete;
  virtual ~Host() = default;

  virtual int64_t read(const instruction::Read& what) = 0;
  virtual void* expose(const instruction::Expose& what, const Registers& registers) = 0;
  virtual void* allocate(const instruction::Allocate& what, const Registers& registers) = 0;
  virtual void* allocate_arena(Slot slot, Device device, int64_t bytes) = 0;
  virtual void view(const instruction::View& what, const Registers& registers) = 0;
  virtual void copy(Slot slot, Slot from) = 0;
  virtual void release(Slot slot) = 0;

  /// Called after each round of a loop. It may throw, to end one that the user has given up on.
  virtual void end_round() = 0;

  virtual RandomState draw(Device device) = 0;
  virtual void matmul(const instruction::Matmul& what, const Registers& registers) = 0;
  virtual void call(const instruction::ExternCall& what, const Registers& registers) = 0;

  virtual ThreadPool thread_pool() = 0;
  virtual void* stream(Device device) = 0;
  /// Nothing if `matmul` is to serve all products on GPUs too.
  virtual std::optional<BlasSettings> blas_settings() = 0;
  /// Null if work must be launched plainly now. It is good until the next such call.
  virtual ReplayHost* replay_host(Device device) = 0;
};

}  // namespace ferrite
