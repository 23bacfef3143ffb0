"""Changes what PyTorch's tracing makes of an operator, for as long as Ferrite traces."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal

from torch._ops import OpOverload

# For each operator, its kernels by dispatch key or by dispatch mode.
Kernels = Mapping[OpOverload, Mapping[Any, Callable[..., Any]]]


@contextlib.contextmanager
def replaced(table: Literal["py_kernels", "python_key_table"], kernels: Kernels) -> Iterator[None]:
    """Dynamo's lock keeps other compiles out meanwhile."""

    def install(chosen: Kernels) -> None:
        for op, own in chosen.items():
            setattr(op, table, own)
            op._dispatch_cache.clear()

    originals = {op: getattr(op, table) for op in kernels}
    install(kernels)
    try:
        yield
    finally:
        install(originals)
