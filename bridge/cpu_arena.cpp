#include "bridge/cpu_arena.h"

#include <c10/core/CPUAllocator.h>

#include <atomic>

#include "bridge/allocation.h"

namespace ferrite {
namespace {

/// Puts `block` aside, and returns the one that was there. It takes no lock, which a fork could leave locked.
std::unique_ptr<CpuArena::Block> exchange_kept(std::unique_ptr<CpuArena::Block> block) {
  static std::atomic<CpuArena::Block*> kept;
  return std::unique_ptr<CpuArena::Block>(kept.exchange(block.release()));
}

}  // namespace

CpuArena::CpuArena(size_t bytes) : block_(exchange_kept(nullptr)) {
  if (block_ && block_->bytes >= bytes) return;
  block_ = nullptr;  // freed first, so that the two are never held together
  block_ = std::make_unique<Block>(c10::GetCPUAllocator()->allocate(bytes), bytes);
  prefer_huge_pages(address(), bytes);
}

CpuArena::~CpuArena() {
  const size_t bytes = block_->bytes;
  std::unique_ptr<Block> other = exchange_kept(std::move(block_));
  if (other && other->bytes > bytes) exchange_kept(std::move(other));
}

void CpuArena::free_kept_block() { exchange_kept(nullptr); }

}  // namespace ferrite
