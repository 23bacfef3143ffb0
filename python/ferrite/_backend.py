"""The torch.compile back end: takes Dynamo's graph from the cache, or captures its ATen calls and compiles them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.fx import GraphModule, Node

from ferrite._captured import Argument, Captured, NeedsEagerError, RefusedError, log, read_arguments
from ferrite._compiler import compile_function, stage
from ferrite._fast_capture import capture_fast
from ferrite._floats import restart_for_constant_floats
from ferrite._forward_mode import has_forward_gradients
from ferrite._graph_cache import GraphCache
from ferrite._graph_key import GraphKey
from ferrite._native import bridge
from ferrite._options import Options, read_settings
from ferrite._recompiles import warn_of_scheduled_constants

# Newer versions guard on the mark that users set, and have another for compilers.
_MARK = "_dynamo_propagated_dynamic_indices"
if _MARK not in torch._dynamo.utils.copy_dynamo_tensor_attributes.__code__.co_consts:
    _MARK = "_dynamo_weak_dynamic_indices"


def ferrite(
    graph: GraphModule,
    example_inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: Mapping[str, object] | None = None,
    name: str | None = None,  # noqa: ARG001 - torch.compile's label, for profilers
) -> Callable[..., Any]:
    chosen = read_settings(mode, options, graph)
    if has_forward_gradients():
        return graph
    restart_for_constant_floats(graph)
    warn_of_scheduled_constants(graph)

    arguments = key = cache = function = None
    try:
        with stage("cache"):
            arguments = read_arguments(graph, example_inputs)
            key = GraphKey(graph, arguments, chosen)
            cache = GraphCache(key)
            function = cache.load()
    except RefusedError as reason:
        _note_bypass(reason)

    if function is not None:
        bridge.count("cache_hits")
    else:
        captured = _capture(graph, example_inputs, arguments, chosen, is_self_contained=key is not None)
        function = compile_function(captured, chosen) if isinstance(captured, Captured) else captured
        if cache is not None:
            _store(cache, function, captured)
    if arguments is not None and isinstance(function, bridge.DirectCall):
        function.bind([argument.given for argument in arguments if argument.attribute is not None])
        function.in_eager = graph
        function.marks = _find_symbolic_outputs(graph)
    return function


# torch.compiler.reset() calls this.
ferrite.reset = bridge.free_cached_memory  # type: ignore[attr-defined]


def _capture(
    graph: GraphModule,
    example_inputs: Sequence[Any],
    arguments: Sequence[Argument] | None,
    options: Options,
    *,
    is_self_contained: bool,
) -> Captured | Callable[..., Any]:
    if arguments is not None:
        try:
            with stage("capture"):
                captured = capture_fast(graph, arguments)
        except NeedsEagerError as reason:
            log.info("A graph runs in eager: %s", reason)
            return graph
        except Exception as reason:  # noqa: BLE001 - the general route raises again what is the user's to see
            log.info("A graph goes to AOTAutograd: %s", reason)
        else:
            bridge.count("captured_fast")
            return captured
    from ferrite._aot_capture import capture_with_aot  # noqa: PLC0415 - it imports much of Inductor

    general = capture_with_aot(graph, example_inputs, options, arguments if is_self_contained else None)
    bridge.count("captured_aot")
    return general


def _find_symbolic_outputs(graph: GraphModule) -> list[tuple[int, str, tuple[int, ...]]]:
    """Marks let the graph after a break start with symbolic sizes too."""
    found = []
    outputs: Any = graph.graph.output_node().args[0]
    for k, node in enumerate(outputs):
        x = node.meta.get("example_value") if isinstance(node, Node) and node.op != "placeholder" else None
        sizes = x.shape if isinstance(x, torch.Tensor) else ()
        if dimensions := tuple(d for d, n in enumerate(sizes) if not isinstance(n, int) and n.node.expr.free_symbols):
            found.append((k, _MARK, dimensions))
    return found


def _store(cache: GraphCache, function: Any, captured: object) -> None:
    if not isinstance(captured, Captured):
        _note_bypass("it needs PyTorch's Python at run time")
        return
    try:
        cache.store(function, captured)
    except RefusedError as reason:
        _note_bypass(reason)
    else:
        bridge.count("cache_misses")


def _note_bypass(reason: object) -> None:
    bridge.count("cache_bypasses")
    log.info("A graph bypasses the cache: %s", reason)
