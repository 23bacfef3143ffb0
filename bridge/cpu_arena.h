#pragma once
#include <c10/core/Allocator.h>

#include <cstddef>
#include <memory>

namespace ferrite {

/// Scratch memory for one run on the CPU. The largest block is kept for the next run of any program, because malloc
/// returns large blocks to the system, and faulting them in again costs more than most kernels.
class CpuArena {
 public:
  explicit CpuArena(size_t bytes);
  CpuArena(const CpuArena&) = delete;
  CpuArena(CpuArena&&) = delete;
  CpuArena& operator=(const CpuArena&) = delete;
  CpuArena& operator=(CpuArena&&) = delete;
  ~CpuArena();

  [[nodiscard]] void* address() const { return block_->memory.get(); }

  static void free_kept_block();

  struct Block {
    c10::DataPtr memory;
    size_t bytes = 0;
  };

 private:
  std::unique_ptr<Block> block_;
};

}  // namespace ferrite
