"""Keeps derivatives that a compiled graph cannot give from being silently zero."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch._dynamo.guards import GuardBuilder, install_guard
from torch._dynamo.source import GlobalStateSource
from torch._dynamo.symbolic_convert import InstructionTranslator
from torch.autograd import forward_ad
from torch.utils import _pytree as pytree

from ferrite._native import bridge

_NO_SECOND_DERIVATIVE = """\
Ferrite cannot differentiate the backward pass of a compiled function (double backward). Take the inner derivative \
inside the compiled function, with torch.func.grad, vjp, jacrev, jacfwd or hessian, as in \
torch.compile(torch.func.hessian(f), backend="ferrite"); its result can be differentiated with backward(). \
Or leave this function uncompiled."""


def has_forward_gradients() -> bool:
    """Whether the caller is in a level of forward-mode differentiation. Dynamo will compile again if that changes."""
    install_guard(GlobalStateSource().make_guard(GuardBuilder.DUAL_LEVEL))
    return max(InstructionTranslator.current_tx().output.dual_level, forward_ad._current_level) >= 0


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
        raise RuntimeError(_NO_SECOND_DERIVATIVE)
