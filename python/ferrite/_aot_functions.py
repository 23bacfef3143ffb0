"""Mends the autograd functions that AOTAutograd defines, whose second derivatives would be silently zero."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ferrite._native import bridge


@contextlib.contextmanager
def mending_autograd_functions() -> Iterator[None]:
    """Mends those that AOTAutograd defines in the block. Dynamo's lock keeps other compiles out meanwhile."""
    known = set(torch.autograd.Function.__subclasses__())
    with torch._functorch.config.patch(donated_buffer=False):
        yield
    function: Any
    for function in set(torch.autograd.Function.__subclasses__()) - known:
        if hasattr(function, "_lazy_backward_info"):
            function.metadata.bw_donated_idxs = []  # else it refuses `retain_graph`
            function.backward = staticmethod(_with_gradients_that_raise(function.backward))


def _with_gradients_that_raise(backward: Callable[..., Any]) -> Callable[..., Any]:
    """AOTAutograd links its gradients only to saved tensors, so that a derivative by any other input would be zero."""

    def run(ctx: Any, *given: Any) -> Any:
        if not torch.is_grad_enabled():
            return backward(ctx, *given)
        inputs = torch.empty(0, device="cpu")
        bridge.link_to_running_node(inputs)
        sources = [inputs, *pytree.tree_leaves(given)]
        with torch.no_grad():
            gradients = backward(ctx, *given)
        return _NotDifferentiable.apply(list(gradients), *sources)

    return run


class _NotDifferentiable(torch.autograd.Function):
    @staticmethod
    def forward(_ctx: Any, gradients: Sequence[Any], *_sources: Any) -> tuple[Any, ...]:
        return tuple(x.detach() if isinstance(x, torch.Tensor) else x for x in gradients)

    @staticmethod
    def backward(_ctx: Any, *_gradients: Any) -> Any:
        raise RuntimeError(bridge.NO_SECOND_DERIVATIVE)
