"""Changes what PyTorch's tracing makes of an operator, for as long as Ferrite traces."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from torch._C import DispatchKey
from torch._ops import OpOverload

Kernels = Mapping[OpOverload, dict[DispatchKey, Callable[..., Any]]]


@contextlib.contextmanager
def python_kernels(kernels: Kernels) -> Iterator[None]:
    """Replaces all Python kernels of each operator. Dynamo's lock keeps other compiles out meanwhile."""
    originals = {op: op.py_kernels for op in kernels}
    _install(kernels)
    try:
        yield
    finally:
        _install(originals)


def _install(kernels: Kernels) -> None:
    for op, own in kernels.items():
        op.py_kernels = own
        op._dispatch_cache.clear()
