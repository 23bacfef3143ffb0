"""Ferrite, a compiler for PyTorch: `torch.compile(model, backend="ferrite")`."""

from typing import Any

from ferrite._native import bridge

__all__ = ["stats"]


def stats() -> dict[str, Any]:
    """Returns this process's counters.

    - `graphs`: graphs compiled, forward and backward apart.
    - `kernel_launches`: launch sites in the compiled programs.
    - `kernels_compiled`: distinct kernels built.
    - `extern_ops`: call sites of each operator that is left to PyTorch.
    - `compile_seconds`: time spent in each of Ferrite's stages.
    """
    return dict(bridge.statistics())
