#pragma once
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "types/argument.h"
#include "types/device.h"
#include "types/dtype.h"

/// A compiled graph: a flat list of instructions over two kinds of variables. *Registers* hold 64-bit integers: sizes,
/// addresses and random state. *Slots* hold the host's values: tensors, and whatever extern calls take and give.
namespace ferrite {

using Register = int;
using Slot = int;

/// A register plus a constant. Register 0 holds zero, so a static size needs no register of its own.
struct Number {
  Register base = 0;
  int64_t addend = 0;
};

struct TensorSpec {
  DType dtype;
  Device device;
  std::vector<Number> sizes;
  std::vector<Number> strides;
};

namespace instruction {

struct Compute {
  enum class Op : uint8_t { add, mul, floor_div, min, max };
  Op op;
  Register result;
  Number a;
  Number b;
};

struct Read {
  /// The `integer` of a tensor is its one element; of a float, the bits of its f64.
  enum class Part : uint8_t { size, stride, integer, truth };
  Slot slot;
  Part part;
  int dimension;
  Register result;
};

/// Gets the address of a tensor that the program did not allocate, after copying it if its strides are not `spec`'s.
struct Expose {
  Slot slot;
  TensorSpec spec;
  bool is_written;
  Register address;
};

struct Allocate {
  Slot slot;
  TensorSpec spec;
  Register address;
};

/// Scratch memory, which no value that leaves the program refers to.
struct AllocateArena {
  Slot slot;
  Device device;
  Number bytes;
  Register address;
};

struct Release {
  Slot slot;
};

struct View {
  Slot slot;
  Slot base;
  TensorSpec spec;
  Number offset;  // in elements, from the base's first
};

struct Copy {
  Slot slot;
  Slot from;
};

struct Draw {
  Device device;
  Register seed;
  Register offset;
};

struct Launch {
  /// See KernelVariant.
  struct Variant {
    std::vector<Number> conditions;
    int alignment;
    int kernel;
    Number tasks;
    Number group;
  };
  /// One of the kernel's binds. A complaint, which may show the index {0} and the limit {1}, replaces the index error.
  struct Check {
    std::string complaint;
    std::string origin;
  };
  /// The whole of a buffer that the kernel uses.
  struct Access {
    Number address;
    Number bytes;
    bool is_written;
  };
  std::vector<Number> arguments;
  int buffer_count;
  std::vector<Variant> variants;
  // On a GPU: which launches may overlap, and about how long this one takes.
  std::vector<Access> accesses;
  Number points;
  // For errors.
  std::string origin;
  std::vector<Check> checks;
};

/// Independent launches of one kernel, which run as one wherever they take the same variant.
struct Batch {
  std::vector<Launch> launches;
};

struct Matmul {
  struct Matrix {
    Number address;
    TensorSpec spec;
  };
  Matrix result;
  Matrix left;
  Matrix right;
  std::optional<Matrix> addend;

  /// The result comes first, and the last may be null.
  [[nodiscard]] std::array<const Matrix*, 4> matrices() const {
    return {&result, &left, &right, addend ? &*addend : nullptr};
  }
  std::array<Matrix*, 4> matrices() { return {&result, &left, &right, addend ? &*addend : nullptr}; }
};

struct ExternCall {
  int callee;
  std::vector<Slot> operands;
  std::vector<Slot> results;
};

/// Goes on at instruction `target`, except if `unless` is not zero.
struct Jump {
  int target;
  Number unless;
};

}  // namespace instruction

using Instruction = std::variant<instruction::Compute, instruction::Read, instruction::Expose, instruction::Allocate,
                                 instruction::AllocateArena, instruction::Release, instruction::View, instruction::Copy,
                                 instruction::Draw, instruction::Launch, instruction::Batch, instruction::Matmul,
                                 instruction::ExternCall, instruction::Jump>;

/// Those of a Launch or a Batch.
inline std::span<const instruction::Launch> launches_of(const Instruction& step) {
  if (const auto* batch = std::get_if<instruction::Batch>(&step)) return batch->launches;
  const auto* launch = std::get_if<instruction::Launch>(&step);
  return {launch, launch != nullptr ? 1U : 0U};
}

struct Callee {
  std::string name;
  std::vector<BasicArgument<Number>> arguments;
};

struct KernelRecipe {
  Device device;
  std::string recipe;
};

struct Program {
  int register_count = 1;
  int slot_count = 0;  // the inputs are in the first ones
  std::vector<Instruction> instructions;
  std::vector<Slot> outputs;
  std::vector<Callee> callees;
  std::vector<KernelRecipe> kernels;
  bool may_replay = true;  // as CUDA graphs
};

}  // namespace ferrite
