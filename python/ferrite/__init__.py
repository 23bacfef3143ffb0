"""Ferrite, a compiler for PyTorch: `torch.compile(model, backend="ferrite")`."""

from typing import Any

from ferrite._native import bridge

__all__ = ["stats"]

_EVENTS = ("captured_fast", "captured_aot", "cache_hits", "cache_misses", "cache_bypasses", "triton_python_launches")


def stats() -> dict[str, Any]:
    """Returns this process's counters, once all compiles have ended.

    - `graphs`: graphs compiled or taken from the cache, forward and backward apart.
    - `captured_fast`, `captured_aot`: Dynamo's graphs that took the fast route, and AOTAutograd.
    - `cache_hits`, `cache_misses`, `cache_bypasses`: Dynamo's graphs that the cache had, now has, and cannot keep.
    - `kernel_launches`: launch sites in the compiled programs.
    - `kernels_compiled`: distinct kernels built.
    - `extern_ops`: call sites of each operator that is left to PyTorch.
    - `cuda_graph_recordings`, `cuda_graph_replays`: CUDA graphs that were made, and launched again.
    - `cuda_graph_failures`: recordings that were given up, whose work is launched plainly instead.
    - `triton_python_launches`: launches of your Triton kernels that went through Triton's Python.
    - `compile_seconds`: time spent in each of Ferrite's stages.
    """
    return {**dict.fromkeys(_EVENTS, 0), **bridge.statistics()}
