#pragma once
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <vector>

#include "program/program.h"

namespace ferrite {

/// Consecutive instructions that can be replayed as one CUDA graph, sorted into three parts.
///
/// What is made and released inside the stretch is *scratch*. It belongs to the body, with all work for the GPU, and a
/// replay skips the body. The prologue finds and allocates all other memory, and the epilogue releases it.
struct Stretch {
  static constexpr int kNoOutput = std::numeric_limits<int>::max();

  struct Preparation {
    int at;
    /// Of an allocation: the first of the program's outputs that refers to it.
    int output = kNoOutput;
  };

  /// A result of an extern call that outlives the stretch. It is allocated ahead of the prologue, and copied into.
  struct KeptResult {
    Slot slot;
    int output;
  };

  /// An operand or a result of a library call that is not scratch. A graph cannot be told that it has moved.
  struct Port {
    int position;  // among the call's matrices or operands
    const instruction::Matmul::Matrix* matrix = nullptr;
    Slot slot = 0;  // if it is no matrix
    std::optional<int> kept_result;
    bool may_be_copied = true;
  };

  struct Step {
    int at;
    /// Of a launch: the registers among its arguments that may change between replays.
    std::vector<Register> inputs;
    std::vector<int> ports;
  };

  int begin;
  int end;
  Device device;
  int work_count = 0;

  std::vector<Preparation> prologue;
  std::vector<Step> body;
  std::vector<int> epilogue;
  std::vector<KeptResult> kept_results;
  std::vector<Port> ports;
  /// The prologue's Exposes of memory that the body may have to write first. None of them may need a copy.
  std::vector<int> exposed_aliases;

  /// With equal values in these at its beginning, and equal forms in these slots, the body does the same work.
  std::vector<Register> sizes;
  std::vector<Slot> forms;
  /// The addresses whose alignment chooses among a kernel's variants.
  std::vector<Register> aligned;
  /// What the body computes.
  std::vector<Register> scratch_addresses;
};

/// Whether an extern call only queues work on the current stream, and gives fresh results.
enum class Recordable : uint8_t {
  no,
  in_place,    // it may write to its operands, or reach past them
  with_copies  // of its operands too
};

using CanRecord = std::function<Recordable(const Callee&)>;

std::vector<Slot> slots_made_by(const Instruction& step);

/// In order. They point into `program`.
std::vector<Stretch> find_stretches(const Program& program, const CanRecord& can_record);

}  // namespace ferrite
