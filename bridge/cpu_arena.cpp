#include "bridge/cpu_arena.h"

#include <c10/core/CPUAllocator.h>

#include <mutex>
#include <utility>

namespace ferrite {
namespace {

struct Kept {
  std::mutex mutex;
  CpuArena::Block block;
};

Kept& kept() {
  static Kept instance;
  return instance;
}

CpuArena::Block take_kept_block() {
  const std::scoped_lock lock(kept().mutex);
  return std::exchange(kept().block, {});
}

}  // namespace

CpuArena::CpuArena(size_t bytes) : block_(take_kept_block()) {
  if (block_.bytes >= bytes) return;
  block_ = {};  // freed first, so that the two are never held together
  block_ = {c10::GetCPUAllocator()->allocate(bytes), bytes};
}

CpuArena::~CpuArena() {
  const std::scoped_lock lock(kept().mutex);
  if (block_.bytes > kept().block.bytes) std::swap(block_, kept().block);
}

void CpuArena::free_kept_block() { take_kept_block(); }

}  // namespace ferrite
