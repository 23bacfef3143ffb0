"""Gives results eager's order of dimensions in memory, where PyTorch's tracing would give them another."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._C import DispatchKey
from torch._ops import OpOverload
from torch._subclasses.functional_tensor import FunctionalTensorMode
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


@functools.cache
def layout_kernels() -> Kernels:
    kernels = {_find(name): _keeping_layout(_functional_form(name)) for name in _IN_PLACE}
    kernels |= {op: functools.partial(_with_eagers_layout, op) for op in map(_find, _MISPREDICTED)}
    return {op: {FunctionalTensorMode: functools.partial(_if_permuted, op, kernel)} for op, kernel in kernels.items()}


def may_change_layout(op: OpOverload, args: Sequence[Any]) -> bool:
    """Whether a call that functionalization has made or passed on may need one of `layout_kernels`."""
    return any(map(_is_permuted, args[: _arguments_that_count().get(op, 0)]))


@functools.cache
def _arguments_that_count() -> dict[OpOverload, int | None]:
    return dict.fromkeys(map(_functional_form, _IN_PLACE), 1) | dict.fromkeys(map(_find, _MISPREDICTED))


def _functional_form(in_place: str) -> Any:
    return _find(in_place.replace("_.", ".").removesuffix("_"))


def _find(name: str) -> Any:
    packet, _, overload = name.partition(".")
    return getattr(getattr(torch.ops.aten, packet), overload or "default")


def _if_permuted(
    op: OpOverload, kernel: Callable[..., Any], mode: FunctionalTensorMode, *args: Any, **kwargs: Any
) -> Any:
    with mode:
        if any(map(_is_permuted, args[:1] if op._schema.is_mutable else args)):
            return kernel(*args, **kwargs)
        return op._op_dk(DispatchKey.Python, *args, **kwargs)


def _is_permuted(x: object) -> bool:
    if not isinstance(x, torch.Tensor) or x.layout != torch.strided:
        return False
    dimensions = zip(x.shape, x.stride(), strict=True)
    strides = [step for size, step in dimensions if not statically_known_true((size == 1) | (step == 0))]
    return any(statically_known_true(a < b) for a, b in itertools.pairwise(strides))


def _keeping_layout(functional: OpOverload) -> Callable[..., Any]:
    return lambda x, *args, **kwargs: x.copy_(functional(x, *args, **kwargs))


def _with_eagers_layout(op: OpOverload, *args: Any, **kwargs: Any) -> Any:
    """Asks the real kernel, on tensors of ones."""
    traced = op._op_dk(DispatchKey.Python, *args, **kwargs)
    if has_free_unbacked_symbols(args):
        return traced
    with _disable_current_modes():
        real = op(*pytree.tree_map(_example, args), **kwargs)
    return pytree.tree_map(_laid_out_like, traced, real)


def _example(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value.node.hint if isinstance(value, (torch.SymInt, torch.SymFloat)) else value
    sizes, strides = ([*map(_example, numbers)] for numbers in (value.shape, value.stride()))
    return torch.empty_strided(sizes, strides, dtype=value.dtype, device=value.device).fill_(1)


def _laid_out_like(x: torch.Tensor, real: torch.Tensor) -> torch.Tensor:
    if x.dim() != real.dim() or tuple(map(_example, x.stride())) == real.stride():
        return x
    return torch.empty_permuted(x.shape, real.dim_order(), dtype=x.dtype, device=x.device).copy_(x)
