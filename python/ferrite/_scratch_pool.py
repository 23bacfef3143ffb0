"""The scratch memory of CUDA graphs. The bridge links no CUDA library of PyTorch's, so it asks the allocator here."""

import weakref
from collections.abc import Callable

import torch


def allocator_caches() -> bool:
    return torch.cuda.get_allocator_backend() == "native"


class ScratchPool:
    """A private pool. Once it is dropped, its memory is freed like any that the allocator has cached."""

    def __init__(self, device: int) -> None:
        self._device, self._id = device, torch.cuda.graph_pool_handle()
        # Each beginning counts as a use, and this one lasts.
        torch._C._cuda_beginAllocateCurrentThreadToPool(device, self._id)
        torch._C._cuda_endAllocateToPool(device, self._id)
        weakref.finalize(self, torch._C._cuda_releasePool, device, self._id).atexit = False

    def serve(self, work: Callable[[], int]) -> int:
        """Serves this thread's allocations during `work`, and returns the pool's bytes.

        `work` returns the address of one. If a pool of the user's has served that instead, the result is 0.
        """
        torch._C._cuda_beginAllocateCurrentThreadToPool(self._device, self._id)
        try:
            address = work()
        finally:
            torch._C._cuda_endAllocateToPool(self._device, self._id)
            torch._C._cuda_releasePool(self._device, self._id)
        snapshot = torch.cuda.memory_snapshot(self._id, include_traces=False)
        segments = [range(each["address"], each["address"] + each["total_size"]) for each in snapshot]
        return sum(map(len, segments)) if any(address in segment for segment in segments) else 0
