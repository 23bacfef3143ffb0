"""Keeps a graph that writes to its inputs right when they overlap.

AOTAutograd orders reads and writes for the overlaps that it sees while tracing, and no guard notices new ones.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import GraphModule

from ferrite._native import bridge


def guard_against_new_overlaps(
    compiled: Callable[..., Any], graph: GraphModule, example_inputs: Sequence[Any]
) -> Callable[..., Any]:
    """Runs Dynamo's graph in eager for a call whose written inputs overlap otherwise than the traced ones."""
    traced = [node.meta.get("example_value") for node in graph.graph.find_nodes(op="placeholder")]
    written = [isinstance(value, torch.Tensor) and (value.is_inference() or value._version > 0) for value in traced]
    if not any(written):
        return compiled
    expected = bridge.find_overlaps(example_inputs, written)

    def run(*inputs: Any) -> Any:
        return (compiled if bridge.find_overlaps(inputs, written) == expected else graph)(*inputs)

    return run
