"""Traces `_unique`, which the gradient of `index_fill` calls, with a size that depends on its data.

PyTorch 2.11 has no fake kernel for it, and takes the size from a run on zeros.
"""

from typing import Any

import torch
from torch._subclasses.functional_tensor import FunctionalTensorMode

from ferrite._python_kernels import Kernels


def _unique(mode: FunctionalTensorMode, *args: Any, **kwargs: Any) -> Any:
    with mode:
        return torch.ops.aten._unique2.default(*args, **kwargs)[:2]


UNIQUE_KERNELS: Kernels = {torch.ops.aten._unique.default: {FunctionalTensorMode: _unique}}
