"""The scratch memory of CUDA graphs. The bridge links no CUDA library of PyTorch's, so it asks the allocator here."""

import functools
import weakref

import torch


def allocator_caches() -> bool:
    return torch.cuda.get_allocator_backend() == "native"


class ScratchPool:
    """A private pool. Once it is dropped, `empty_cache` frees its memory, as the allocator does before it runs out."""

    def __init__(self, device: int) -> None:
        self._id = torch.cuda.graph_pool_handle()
        # Between these, it serves this thread. They run no bytecode, where Ctrl-C could come between them.
        self.begin = functools.partial(torch._C._cuda_beginAllocateCurrentThreadToPool, device, self._id)
        self.end = functools.partial(torch._C._cuda_endAllocateToPool, device, self._id)
        # Each beginning counts as a use, until this is called.
        self.release = functools.partial(torch._C._cuda_releasePool, device, self._id)
        weakref.finalize(self, self.release).atexit = False

    def count_bytes(self, address: int) -> int:
        """Returns 0 unless the pool holds `address`, which a pool of the user's may have served instead."""
        snapshot = torch.cuda.memory_snapshot(self._id, include_traces=False)
        segments = [range(each["address"], each["address"] + each["total_size"]) for each in snapshot]
        return sum(map(len, segments)) if any(address in segment for segment in segments) else 0
