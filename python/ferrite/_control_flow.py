"""Reads the higher-order operators whose graphs the core compiles as regions."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch._guards import TracingContext
from torch._higher_order_ops.auto_functionalize import auto_functionalized_v2
from torch._ops import HigherOrderOperator
from torch.fx import GraphModule, Node
from torch.utils import _pytree as pytree

from ferrite._associative_scan import doubling_loop
from ferrite._symbols import DTYPE_NAMES


@dataclass(frozen=True)
class ControlFlow:
    """See src/lowering/control_flow.h."""

    name: str
    regions: Sequence[GraphModule]
    operands: Sequence[object]
    results: Sequence[object]
    counts: Sequence[int] = ()
    hidden_results: int = 0  # so many come before the node's own
    written: Mapping[int, int] = field(default_factory=dict)  # from an operand's position to its number in `_all_bases`


def read_control_flow(node: Node, attribute: Callable[[Node], Any]) -> ControlFlow | None:
    """Returns None for a node that PyTorch is to run."""
    if node.target is auto_functionalized_v2:
        return _read_writing(node, attribute)
    if not isinstance(node.target, HigherOrderOperator) or node.kwargs:
        return None
    name: str = node.target.name()
    arguments: Any = node.args
    results: Any = node.meta.get("val")
    match name, arguments:
        case "invoke_subgraph", (graph, _, *operands):
            return ControlFlow("invoke", [attribute(graph)], operands, results)
        case "cond", (predicate, first, second, operands):
            return ControlFlow(name, [attribute(first), attribute(second)], [predicate, *operands], results)
        case (("while_loop" | "while_loop_stack_output"), (condition, body, carried, others)) if (
            name == "while_loop" or _have_rows(results)
        ):
            return ControlFlow(name, [attribute(condition), attribute(body)], [*carried, *others], results)
        case "scan", (body, carried, xs, others) if xs and _have_rows([*_examples(xs), *results[len(carried) :]]):
            return ControlFlow(name, [attribute(body)], [*carried, *xs, *others], results, [len(carried), len(xs)])
        case "map_impl", (body, xs, others) if _have_rows([*_examples(xs), *results]):
            return ControlFlow("scan", [attribute(body)], [*xs, *others], results, [0, len(xs)])
        case "associative_scan", (body, xs, others):
            regions, start, example = doubling_loop(attribute(body), _examples(xs), _examples(others))
            return ControlFlow("while_loop", regions, [start, *xs, *others], [example, *results], hidden_results=1)
    return None


def _read_writing(node: Node, attribute: Callable[[Node], Any]) -> ControlFlow | None:
    """Regions that write to their operands come with flat keywords. Those that write to whole tensors are taken."""
    op = node.args[0]
    names = {"invoke_subgraph": "invoke", "cond": "cond", "while_loop": "while_loop"}
    if not isinstance(op, HigherOrderOperator) or op.name() not in names:
        return None
    given: dict[str, Any] = dict(node.kwargs)
    results = node.meta["val"][: -len(given.pop("_all_bases"))]
    schema = pytree.tree_unflatten([], attribute(given.pop("_op_schema"))).schema
    given.pop("identifier", None)
    regions, operands, written = [], list[object](), {}
    for key in (parameter.name for parameter in schema.arguments):
        if key.endswith(("_fn", "subgraph")):
            regions.append(attribute(given.pop(key)))
        elif key in given:
            operands.append(given.pop(key))
        elif f"_{key}_base_index" in given and not key.startswith("carried"):
            written[len(operands)] = given.pop(f"_{key}_base_index")
            operands.append(None)
    # What is left describes views.
    if given or len(set(written.values())) < len(written) or any(x is None for x in results):
        return None
    return ControlFlow(names[op.name()], regions, operands, results, written=written)


@contextlib.contextmanager
def counting_rounds(graph: GraphModule) -> Iterator[None]:
    """The gradient of a `while_loop` reads its round from a tensor, which PyTorch traces only under `fullgraph`."""
    mode: Any = TracingContext.get().fake_mode
    graphs = (module.graph for module in graph.modules() if isinstance(module, GraphModule))
    has_loop = any(each.find_nodes(op="call_function", target=torch.ops.higher_order.while_loop) for each in graphs)
    allowed = mode.allow_scalar_outputs
    mode.allow_scalar_outputs = allowed or has_loop
    try:
        yield
    finally:
        mode.allow_scalar_outputs = allowed


def _examples(values: Sequence[object]) -> list[Any]:
    return [value.meta.get("val") if isinstance(value, Node) else value for value in values]


def _have_rows(values: Sequence[Any]) -> bool:
    """Whether the core can address a row of each."""
    return all(
        x is None or (isinstance(x, torch.Tensor) and x.dtype in DTYPE_NAMES and x.layout == torch.strided)
        for x in values
    )
