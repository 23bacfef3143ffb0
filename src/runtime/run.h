#pragma once
#include <bit>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "runtime/executable.h"

namespace ferrite {

/// One run of a program: its registers, and what each instruction does.
class Run {
 public:
  Run(const Executable& executable, Host& host);

  [[nodiscard]] const Program& program() const { return executable_->program(); }
  Host& host() { return *host_; }
  Registers& registers() { return registers_; }
  /// A slot that no instruction names. Number 0 is not kept across a matrix product.
  [[nodiscard]] Slot spare_slot(int number) const { return program().slot_count + number; }

  /// Returns the instruction that comes next.
  int perform(int at, const Detour* detour = nullptr);

  [[nodiscard]] bool is_cpu_launch(int at) const;
  /// Performs the CPU launches from `at` on in one parallel region, with the bookkeeping between them, up to where
  /// `may_take` ends them. Returns the instruction that comes next.
  int perform_cpu_launches(int at, const std::function<bool(int)>& may_take);

  /// Ahead of the launch, `announce` learns its workspace, or gets nothing if that is the host's secret.
  void multiply(const instruction::Matmul& product, const std::function<void(std::optional<Extent>)>& announce);

  void operator()(const instruction::Compute& it);
  void operator()(const instruction::Read& it) { registers_[it.result] = host_->read(it); }
  void operator()(const instruction::Expose& it) { set_address(it.address, host_->expose(it, registers_)); }
  void operator()(const instruction::Allocate& it) { set_address(it.address, host_->allocate(it, registers_)); }
  void operator()(const instruction::AllocateArena& it) {
    set_address(it.address, host_->allocate_arena(it.slot, it.device, registers_(it.bytes)));
  }
  void operator()(const instruction::Release& it) { host_->release(it.slot); }
  void operator()(const instruction::View& it) { host_->view(it, registers_); }
  void operator()(const instruction::Copy& it) { host_->copy(it.slot, it.from); }
  void operator()(const instruction::Matmul& it) { multiply(it, {}); }
  void operator()(const instruction::ExternCall& it) { host_->call(it, registers_); }
  void operator()(const instruction::Draw& it);
  void operator()(const instruction::Jump& it);
  void operator()(const instruction::Launch& it);
  void operator()(const instruction::Batch& it);

 private:
  /// Fills `arguments`, and returns the number of the kernel that serves them.
  std::pair<int, LaunchRequest> prepare(const instruction::Launch& launch, std::span<int64_t> arguments);
  [[nodiscard]] const instruction::Launch::Variant& choose_variant(const instruction::Launch& launch,
                                                                   std::span<const int64_t> arguments) const;
  void set_address(Register at, void* address) { registers_[at] = std::bit_cast<int64_t>(address); }

  const Executable* executable_;
  Host* host_;
  Registers registers_;
  std::vector<int64_t> arguments_;
  const Detour* detour_ = nullptr;
  int next_ = 0;
};

}  // namespace ferrite
