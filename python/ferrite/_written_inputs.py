"""Runs Dynamo's graph in eager for the calls that AOTAutograd gets wrong, all of which write to an input."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._C._autograd import CreationMeta
from torch._C._autograd import _get_creation_meta as _creation_of
from torch._guards import TracingContext
from torch._prims_common import is_non_overlapping_and_dense_or_false
from torch.fx import GraphModule, Node
from torch.fx.experimental.symbolic_shapes import has_free_symbols

from ferrite._captured import storage_of
from ferrite._native import bridge

_VIEWS_IF_POSSIBLE = {"reshape", "reshape_as", "flatten", "ravel", "contiguous"}


def guard_written_inputs(
    compiled: Callable[..., Any], graph: GraphModule, example_inputs: Sequence[Any]
) -> Callable[..., Any]:
    written = _find_written(len(example_inputs))
    if not any(written):
        return compiled
    inputs = graph.graph.find_nodes(op="placeholder")
    positions = {_storage(node): k for k, node in enumerate(inputs) if written[k] and _storage(node) is not None}
    # After a write it takes an input with gaps for a dense one, and so makes a view where eager makes a copy.
    with_gaps = {key for key, k in positions.items() if not is_non_overlapping_and_dense_or_false(_example(inputs[k]))}
    if with_gaps and any(_copied_storage(node) in with_gaps for node in graph.graph.nodes):
        return graph
    # It returns a copy of a piece that `split` or `unbind` takes of a written input with a history.
    outputs = [_example(node) for node in graph.graph.output_node().all_input_nodes if _storage(node) in positions]
    if any(x.requires_grad and x._is_view() and _creation_of(x) == CreationMeta.MULTI_OUTPUT_NODE for x in outputs):
        return graph
    # With symbolic sizes it gives a returned view of an input the strides and offset that it has in such a dense one.
    is_dynamic = any(_storage(node) is not None and has_free_symbols(_example(node)) for node in graph.graph.nodes)
    returned = map(_storage, graph.graph.output_node().all_input_nodes)
    viewed = {positions[key] for key in returned if is_dynamic and key in positions}
    # It orders reads and writes only for the overlaps that it has seen, and no guard notices new ones.
    numbers = [k for k, is_written in enumerate(written) if is_written]
    overlaps = bridge.find_overlaps(tuple(example_inputs), numbers)

    def run(*given: Any) -> Any:
        is_plain = all(given[k].is_contiguous() and given[k].storage_offset() == 0 for k in viewed)
        return (compiled if is_plain and bridge.find_overlaps(given, numbers) == overlaps else graph)(*given)

    return run


def _find_written(count: int) -> list[bool]:
    metadata = TracingContext.get().fw_metadata
    written = [info.mutates_data for info in metadata.input_info] if metadata else [True]
    # AOTAutograd's inputs are others where it has merged overlapping ones, or unpacked subclasses.
    return written if len(written) == count else [any(written)] * count


def _example(node: Node) -> Any:
    return node.meta.get("example_value")


def _storage(node: Node) -> int | None:
    value = _example(node)
    is_plain = isinstance(value, torch.Tensor) and value.layout == torch.strided and not value.is_nested
    return storage_of(value) if is_plain else None


def _copied_storage(node: Node) -> int | None:
    """The storage that `node` copies although it would give a view of a dense tensor."""
    if getattr(node.target, "__name__", node.target) not in _VIEWS_IF_POSSIBLE or not node.all_input_nodes:
        return None
    source = _storage(node.all_input_nodes[0])
    return None if source == _storage(node) else source
