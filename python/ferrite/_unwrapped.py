"""Takes a graph out of AOTAutograd if it needs none of its wrappers, for C++ to call and the cache to keep."""

from collections.abc import Sequence
from typing import Any

import torch
from torch._functorch._aot_autograd.descriptors import GradAOTOutput, PlainAOTInput, PlainAOTOutput, TangentAOTInput
from torch._guards import TracingContext
from torch._ops import OpOverload
from torch.fx import GraphModule, Node

from ferrite._captured import Argument, Captured, RefusedError, log, require_writable, storage_of
from ferrite._compiler import stage
from ferrite._importer import Importer
from ferrite._native import bridge
from ferrite._partition import import_joint
from ferrite._symbols import DTYPE_NAMES, is_plain


def capture_unwrapped(dynamos: GraphModule, arguments: Sequence[Argument], traced: GraphModule) -> Captured | None:
    """`traced` is a joint or an inference graph, or that of a nested region."""
    try:
        _require(not TracingContext.get().fakify_first_call, "DDP has split it")
        _require(torch._functorch.config.activation_memory_budget == 1, "it has a memory budget")
        is_checked = not any(node.meta.get("saved_tensor_with_no_vc_check") for node in traced.graph.nodes)
        _require(is_checked, "an autograd function keeps a tensor in its context")
        return _capture(arguments, traced, _count_distinct_outputs(dynamos))
    except RefusedError as reason:
        log.info("A graph keeps AOTAutograd's wrappers: %s", reason)
        return None


def _capture(arguments: Sequence[Argument], traced: GraphModule, result_count: int) -> Captured:
    placeholders = traced.graph.find_nodes(op="placeholder")
    inputs, given = placeholders[: len(arguments)], placeholders[len(arguments) :]
    _require([node.meta.get("desc") for node in inputs] == [*map(PlainAOTInput, range(len(arguments)))])
    returned: Any = traced.graph.output_node().args[0]
    roles = traced.graph.output_node().meta.get("desc") or []
    _require(len(roles) == len(returned) and [*roles[:result_count]] == [*map(PlainAOTOutput, range(result_count))])
    differentiable = [_index(node.meta.get("desc"), TangentAOTInput, "output") for node in given]
    rest = zip(roles[result_count:], returned[result_count:], strict=True)
    gradients = {_index(role, GradAOTOutput, "grad_of"): node for role, node in rest if node is not None}
    _require(bool(differentiable) == bool(gradients))
    _require(all(map(_is_primitive, [*given, *gradients.values()])), "a gradient is sparse or complex")
    written = _find_copied_into(traced, inputs, is_joint=bool(gradients))
    require_writable(arguments, written)

    importer = Importer(traced)
    with stage("import"):
        if gradients:
            import_joint(importer, traced, returned[:result_count], [*gradients.values()])
        else:
            _require(len(returned) == result_count)
            importer.run()
    interface = bridge.Interface(
        importer.graph,
        argument_count=len(arguments),
        result_count=result_count,
        outputs=[bridge.Output(False, k) for k in range(result_count)],
        written=written,
        versioned=written,
        differentiable=differentiable,
        with_gradient=[*gradients],
    )
    return Captured(importer.graph, importer.constants, importer.symbols.examples, interface)


def _require(condition: object, reason: str = "its inputs or outputs are not those of Dynamo's graph") -> None:
    if not condition:
        raise RefusedError(reason)


def _index(role: Any, kind: type, field: str) -> int:
    _require(type(role) is kind and type(getattr(role, field)) in (PlainAOTInput, PlainAOTOutput))
    return int(getattr(role, field).idx)


def _is_primitive(node: Node) -> bool:
    value = node.meta.get("val")
    return isinstance(value, torch.Tensor) and is_plain(value) and value.dtype in DTYPE_NAMES


def _count_distinct_outputs(dynamos: GraphModule) -> int:
    """Refuses an output that shares its memory with an input or another output."""
    outputs: Any = dynamos.graph.output_node().args[0]

    def storages(nodes: Sequence[Any]) -> list[int]:
        values = [node.meta.get("example_value") if isinstance(node, Node) else 0 for node in nodes]
        _require(
            all(is_plain(x) if isinstance(x, torch.Tensor) else isinstance(x, (int, torch.SymInt)) for x in values)
        )
        return [storage_of(x) for x in values if isinstance(x, torch.Tensor)]

    made = storages(outputs)
    _require(
        len(set(made) - set(storages(dynamos.graph.find_nodes(op="placeholder")))) == len(made), "an output is an alias"
    )
    return len(outputs)


def _find_copied_into(traced: GraphModule, inputs: Sequence[Node], *, is_joint: bool) -> list[int]:
    positions = {node: k for k, node in enumerate(inputs)}
    writes = [
        node for node in traced.graph.nodes if isinstance(node.target, OpOverload) and node.target._schema.is_mutable
    ]
    _require(
        all(node.target is torch.ops.aten.copy_.default and node.args[0] in positions for node in writes),
        "it writes by more than a copy",
    )
    tags = {node.meta.get("partitioner_tag") for node in writes}
    _require(not is_joint or "must_be_in_backward" not in tags, "its backward pass writes")
    return sorted({positions[node.args[0]] for node in writes})
