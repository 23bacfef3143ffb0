#pragma once
#include <cstdint>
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

struct RandomState {
  int64_t seed;
  int64_t offset;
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

  virtual ParallelFor parallel_for() = 0;
  virtual void* stream(Device device) = 0;
};

}  // namespace ferrite
