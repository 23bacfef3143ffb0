"""Keeps a graph that writes to its inputs right when they overlap.

AOTAutograd orders reads and writes for the overlaps that it sees while tracing, and no guard notices new ones.
"""

from collections.abc import Callable, Sequence
from typing import Any

from torch._guards import TracingContext
from torch.fx import GraphModule

from ferrite._native import bridge


def guard_against_new_overlaps(
    compiled: Callable[..., Any], graph: GraphModule, example_inputs: Sequence[Any]
) -> Callable[..., Any]:
    """Runs Dynamo's graph in eager for a call whose written inputs overlap otherwise than the traced ones."""
    written = _written_inputs(len(example_inputs))
    if not any(written):
        return compiled
    expected = bridge.find_overlaps(example_inputs, written)

    def run(*inputs: Any) -> Any:
        return (compiled if bridge.find_overlaps(inputs, written) == expected else graph)(*inputs)

    return run


def _written_inputs(count: int) -> list[bool]:
    metadata = TracingContext.get().fw_metadata
    written = [info.mutates_data for info in metadata.input_info] if metadata else [True]
    # AOTAutograd's inputs are others where it has merged overlapping ones, or unpacked subclasses.
    return written if len(written) == count else [any(written)] * count
