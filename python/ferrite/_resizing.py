"""Keeps `interpolate` one operator while AOTAutograd traces.

PyTorch would replace it by a formula that picks other pixels than eager, where a scale factor leaves a size as it is.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._C import DispatchKey
from torch._decomp.decompositions import upsample_compute_output_size
from torch._ops import OpOverload
from torch._prims_common import suggest_memory_format

from ferrite._python_kernels import Kernels

_NAMES = [
    *(f"{kind}{rank}d" for kind in ("upsample_nearest", "_upsample_nearest_exact") for rank in (1, 2, 3)),
    *("upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d", "upsample_bicubic2d"),
]
_COMPOSITE = (DispatchKey.Autograd, DispatchKey.CompositeImplicitAutograd)


@functools.cache
def resizing_kernels() -> Kernels:
    kernels = {}
    for name in _NAMES:
        forward, backward = getattr(torch.ops.aten, name), getattr(torch.ops.aten, f"{name}_backward")
        kernels[forward.vec] = dict.fromkeys(_COMPOSITE, _with_sizes(forward.default))
        kernels[forward.default] = {DispatchKey.Meta: _empty_result}
        kernels[backward.default] = {DispatchKey.Meta: _empty_gradient}
    return kernels


# PyTorch's C++ kernels for the following would make symbolic sizes static.


def _with_sizes(op: OpOverload) -> Callable[..., Any]:
    def resize(x: torch.Tensor, sizes: Sequence[int] | None, *rest: Any) -> Any:
        *flags, scales = rest
        return op(x, upsample_compute_output_size(x.shape, sizes, scales), *flags, *(scales or ()))

    return resize


def _empty_result(x: torch.Tensor, sizes: Sequence[int], *_: object) -> torch.Tensor:
    return _empty_gradient(x, sizes, (*x.shape[:2], *sizes))


def _empty_gradient(gradient: torch.Tensor, _sizes: Sequence[int], whole: Sequence[int], *_: object) -> torch.Tensor:
    return torch.empty(whole, dtype=gradient.dtype, device="meta", memory_format=suggest_memory_format(gradient))
