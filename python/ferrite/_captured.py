"""What both capture routes start from, and what they give."""

import logging
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch._prims_common import clone_preserve_strides, is_non_overlapping_and_dense_or_false
from torch._subclasses import FakeTensor
from torch.fx import GraphModule, Node

from ferrite._native import bridge
from ferrite._symbols import is_plain, is_symbolic_integer

log = logging.getLogger("ferrite")


class RefusedError(Exception):
    """The graph needs a more general way. The message says what it holds that this way cannot take."""


class NeedsEagerError(RefusedError):
    """AOTAutograd would take the graph, and get it wrong."""


@dataclass(frozen=True)
class Captured:
    """A functional ATen graph, joint if anything is differentiable. See bridge/interface.h."""

    graph: Any
    constants: list[object]
    examples: dict[int, int]  # of its symbols
    interface: Any


@dataclass(frozen=True)
class Argument:
    """What a placeholder stands for, or else a tensor that the graph holds, as it does an optimizer's parameters."""

    given: Any
    traced: Any  # the same, or a fake tensor with the sizes that Dynamo has made symbolic
    attribute: str | None = None


def read_arguments(graph: GraphModule, example_inputs: Sequence[Any]) -> list[Argument]:
    """Refuses all but plain tensors and integers of known sizes. The attributes come last."""
    placeholders = zip(graph.graph.find_nodes(op="placeholder"), example_inputs, strict=True)
    attributes = {str(node.target): attribute_of(graph, node) for node in graph.graph.find_nodes(op="get_attr")}
    arguments = [Argument(given, _traced(node, given)) for node, given in placeholders]
    arguments += [Argument(x, x, name) for name, x in attributes.items() if isinstance(x, torch.Tensor)]
    for argument in arguments:
        if isinstance(argument.given, torch.Tensor) and not _is_ordinary(argument.given):
            raise RefusedError(f"it takes a {type(argument.given).__name__} that is no plain, strided tensor")
    return arguments


def attribute_of(module: GraphModule, node: Node) -> Any:
    return operator.attrgetter(str(node.target))(module)


def _traced(node: Node, given: Any) -> Any:
    if not isinstance(given, torch.Tensor):
        if not is_symbolic_integer(given) or _hint(given) is None:
            raise RefusedError(f"it takes the {type(given).__name__} {node.name}")
        return given
    traced = node.meta.get("example_value")
    if isinstance(given, FakeTensor) or not _is_ordinary(given):
        return given
    if traced is not None and not traced._has_symbolic_sizes_strides:
        return given
    # Dynamo's example is as the graph leaves it.
    if traced is None or [*map(_hint, layout_of(traced))] != [*layout_of(given)]:
        raise RefusedError(f"the sizes of {node.name} are not known, or change in the graph")
    return traced


def require_writable(arguments: Sequence[Argument], written: list[int]) -> None:
    """Functionalization takes a written tensor for a dense one that overlaps no other."""
    if not all(is_non_overlapping_and_dense_or_false(arguments[k].traced) for k in written):
        raise RefusedError("it writes to an input with gaps")
    if bridge.find_overlaps(tuple(argument.given for argument in arguments), written):
        raise RefusedError("it writes to an input that overlaps another")


def layout_of(x: torch.Tensor) -> tuple[Any, ...]:
    return (*x.shape, *x.stride())


def storage_of(x: torch.Tensor) -> int:
    return int(torch._C._storage_id(x))  # type: ignore[attr-defined]


def _is_ordinary(x: torch.Tensor) -> bool:
    return (
        type(x) in (torch.Tensor, torch.nn.Parameter, FakeTensor)
        and is_plain(x)
        and not (x.is_quantized or x._is_zerotensor() or torch._C._functorch.is_functorch_wrapped_tensor(x))
    )


def _hint(number: Any) -> int | None:
    return number if isinstance(number, int) else number.node.hint


def copy_to_change(originals: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    """What a program calls ahead of an operator that writes, if the original is needed afterwards."""
    return [*map(clone_preserve_strides, originals)]
