"""Reads the higher-order operators whose graphs the core compiles as regions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch._ops import HigherOrderOperator
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from ferrite._symbols import DTYPE_NAMES


@dataclass(frozen=True)
class ControlFlow:
    """See src/lowering/control_flow.h."""

    name: str
    regions: Sequence[Node]
    operands: Sequence[object]
    counts: Sequence[int] = ()


def read_control_flow(node: Node) -> ControlFlow | None:
    """Returns None for a node that PyTorch is to run."""
    if not isinstance(node.target, HigherOrderOperator) or node.kwargs:
        return None
    name: str = node.target.name()
    arguments: Any = node.args
    results: Any = node.meta.get("val")
    match name, arguments:
        case "invoke_subgraph", (graph, _, *operands):
            return ControlFlow("invoke", [graph], operands)
        case "cond", (predicate, first, second, operands):
            return ControlFlow(name, [first, second], [predicate, *operands])
        case "while_loop", (condition, body, carried, others):
            return ControlFlow(name, [condition, body], [*carried, *others])
        case "while_loop_stack_output", (condition, body, carried, others) if _have_rows(results):
            return ControlFlow(name, [condition, body], [*carried, *others])
        case "scan", (body, carried, xs, others) if xs and _have_rows([*_examples(xs), *results[len(carried) :]]):
            return ControlFlow(name, [body], [*carried, *xs, *others], [len(carried), len(xs)])
        case "map_impl", (body, xs, others) if _have_rows([*_examples(xs), *results]):
            return ControlFlow("scan", [body], [*xs, *others], [0, len(xs)])
        case "associative_scan", (body, xs, others) if _have_rows(results) and all(map(_has_two_rows, results)):
            return ControlFlow(name, [body], [*xs, *others])
    return None


def _examples(nodes: Sequence[Node]) -> list[Any]:
    return [node.meta.get("val") for node in nodes]


def _have_rows(values: Sequence[Any]) -> bool:
    """Whether the core can address a row of each."""
    return all(
        x is None or (isinstance(x, torch.Tensor) and x.dtype in DTYPE_NAMES and x.layout == torch.strided)
        for x in values
    )


def _has_two_rows(x: torch.Tensor) -> bool:
    return statically_known_true(x.shape[0] > 1) and not statically_known_true(x.numel() == 0)
