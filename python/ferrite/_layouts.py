"""Gives results eager's order of dimensions in memory, where PyTorch's tracing would give them another."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import torch
from torch._C import DispatchKey
from torch._ops import OpOverload
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.fx.experimental.symbolic_shapes import has_free_unbacked_symbols, statically_known_true
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import _disable_current_modes

from ferrite._python_kernels import Kernels

# Functionalization replaces these by forms whose result is always contiguous.
_IN_PLACE = """
    addbmm_ addmm_ addr_ baddbmm_ cumprod_ cumsum_ index_add_ index_copy_ index_reduce_ masked_fill_.Scalar
    masked_fill_.Tensor masked_scatter_ renorm_ scatter_.reduce scatter_.src scatter_.value scatter_.value_reduce
    scatter_add_ scatter_reduce_.two tril_ triu_
""".split()  # noqa: SIM905
# The fake kernels of these disagree with the real ones, on some device in some version.
_MISPREDICTED = """
    channel_shuffle copysign.Tensor div.Tensor_mode floor_divide heaviside log_sigmoid_forward logaddexp logaddexp2
    logical_and logical_or logical_xor pow.Scalar reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d
    replication_pad2d replication_pad3d
""".split()  # noqa: SIM905


def layout_kernels() -> Kernels:
    """Functionalization tries an operator's composite kernel first, and goes on if that gives NotImplemented."""
    kernels = {_find(name): _keeping_layout(_find(name.replace("_.", ".").removesuffix("_"))) for name in _IN_PLACE}
    kernels |= {op: _with_eagers_layout(op) for op in map(_find, _MISPREDICTED)}
    return {op: {**op.py_kernels, DispatchKey.CompositeImplicitAutograd: kernel} for op, kernel in kernels.items()}


@functools.cache
def _find(name: str) -> Any:
    packet, _, overload = name.partition(".")
    return getattr(getattr(torch.ops.aten, packet), overload or "default")


def _is_permuted(x: object) -> bool:
    if not isinstance(x, torch.Tensor) or x.layout != torch.strided or x.is_nested:
        return False
    dimensions = zip(x.shape, x.stride(), strict=True)
    strides = [step for size, step in dimensions if not statically_known_true((size == 1) | (step == 0))]
    return any(statically_known_true(a < b) for a, b in itertools.pairwise(strides))


def _keeping_layout(functional: OpOverload) -> Callable[..., Any]:
    def kernel(x: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(x, FunctionalTensor) or not _is_permuted(x):
            return NotImplemented
        return x.copy_(functional(x, *args, **kwargs))

    return kernel


def _with_eagers_layout(op: OpOverload) -> Callable[..., Any]:
    is_running = False

    def kernel(*args: Any, **kwargs: Any) -> Any:
        nonlocal is_running
        is_functional = any(isinstance(x, FunctionalTensor) for x in args)
        if is_running or not is_functional or not any(map(_is_permuted, args)) or has_free_unbacked_symbols(args):
            return NotImplemented
        is_running = True
        try:
            traced = op(*args, **kwargs)
            with _disable_current_modes():
                real = op(*pytree.tree_map(_example, args), **kwargs)
        finally:
            is_running = False
        return pytree.tree_map(_laid_out_like, traced, real)

    return kernel


def _example(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value.node.hint if isinstance(value, (torch.SymInt, torch.SymFloat)) else value
    sizes, strides = ([*map(_example, numbers)] for numbers in (value.shape, value.stride()))
    return torch.empty_strided(sizes, strides, dtype=value.dtype, device=value.device).fill_(1)


def _laid_out_like(x: torch.Tensor, real: torch.Tensor) -> torch.Tensor:
    if x.dim() != real.dim() or tuple(map(_example, x.stride())) == real.stride():
        return x
    return torch.empty_permuted(x.shape, real.dim_order(), dtype=x.dtype, device=x.device).copy_(x)
