"""Has the core split AOTAutograd's joint graph into a forward and a backward pass."""

import contextlib
from collections.abc import Sequence
from typing import Any

import torch
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._guards import detect_fake_mode
from torch.fx import GraphModule, Node
from torch.fx.experimental._backward_state import BackwardState
from torch.utils import _pytree as pytree

from ferrite._compiler import lowering_options, split_passes, stage
from ferrite._importer import Importer
from ferrite._options import Options
from ferrite._passes import Described, Pass, Saved

# AOTAutograd's kinds of saved values, in the order in which a forward graph gives them.
_CHECKED_TENSOR, _UNCHECKED_TENSOR, _OBJECT, _NUMBER = range(4)


def partition(
    options: Options, joint: GraphModule, example_inputs: Any, *, num_fwd_outputs: int, **others: Any
) -> tuple[GraphModule, GraphModule]:
    placeholders = joint.graph.find_nodes(op="placeholder")
    outputs = pytree.tree_leaves(joint.graph.output_node().args[0])
    results, returned_gradients = outputs[:num_fwd_outputs], outputs[num_fwd_outputs:]
    # Compiled autograd must see the hooks in a backward state, and a memory budget is a setting of PyTorch's own.
    has_hooks = any(isinstance(node.meta.get("val"), BackwardState) for node in placeholders)
    if has_hooks or torch._functorch.config.activation_memory_budget < 1:
        return min_cut_rematerialization_partition(joint, example_inputs, num_fwd_outputs=num_fwd_outputs, **others)

    arguments = [node for node in placeholders if not _is_gradient(node)]
    gradients = [node for node in placeholders if _is_gradient(node)]
    importer = Importer(joint)
    with stage("import"):
        import_joint(importer, joint, results, returned_gradients)
    lowering = lowering_options(options)
    forward, backward = (
        Pass(kind, graph, importer.constants, importer.symbols.examples, lowering)
        for kind, graph in split_passes(importer.graph, len(arguments), len(results), lowering).items()
    )

    saved = _describe_saved(forward.graph, arguments, results, importer)
    kinds = [*map(_kind_of, saved)]
    given = sorted(range(len(saved)), key=kinds.__getitem__)
    taken = sorted(given, key=lambda k: kinds[k] != _NUMBER)
    forward.graph.outputs = _reordered(forward.graph.outputs, len(results), given)
    backward.graph.inputs = _reordered(backward.graph.inputs, 0, taken)
    return (
        forward.as_module(arguments, [*results, *(saved[k] for k in given)]),
        backward.as_module([*(saved[k] for k in taken), *gradients], returned_gradients),
    )


def import_joint(
    importer: Importer, joint: GraphModule, results: Sequence[object], gradients: Sequence[object]
) -> None:
    """See src/passes/joint.h."""
    placeholders = joint.graph.find_nodes(op="placeholder")
    in_backward = _find_backward_nodes(joint, results)
    importer.add_inputs([node for node in placeholders if not _is_gradient(node)])
    importer.add_nodes(node for node in joint.graph.nodes if node not in in_backward)
    held = importer.operands(results)
    importer.await_gradients([*filter(_is_gradient, placeholders)])
    importer.add_nodes(node for node in joint.graph.nodes if node in in_backward)
    importer.graph.outputs = held + importer.operands(gradients)


def _is_gradient(node: Node) -> bool:
    return node.op == "placeholder" and "tangents" in str(node.target)


def _find_backward_nodes(joint: GraphModule, results: Sequence[object]) -> set[Node]:
    """The tags alone do not tell: PyTorch leaves some nodes without, and gives a nested region's stale ones."""
    needed = {result for result in results if isinstance(result, Node)}
    for node in reversed(joint.graph.nodes):
        if node in needed or node.meta.get("partitioner_tag") == "must_be_in_forward":
            needed.update([node, *node.all_input_nodes])
    found: set[Node] = set()
    for node in joint.graph.nodes:
        is_tagged = node.op != "placeholder" and node.meta.get("partitioner_tag", "").endswith("backward")
        if node not in needed and (is_tagged or _is_gradient(node) or not found.isdisjoint(node.all_input_nodes)):
            found.add(node)
    return found


def _describe_saved(
    graph: Any, arguments: Sequence[Node], results: Sequence[Any], importer: Importer
) -> list[Described]:
    """An argument or a result that is saved keeps its node."""
    pairs = [*zip(graph.inputs, arguments, strict=False), *zip(graph.outputs, results, strict=False)]
    known = {operand.value: node for operand, node in reversed(pairs)}
    mode: Any = detect_fake_mode([node.meta.get("val") for node in arguments])
    with mode, mode.shape_env.suppress_guards() if mode.shape_env else contextlib.nullcontext():
        return [
            known.get(operand.value)
            or Saved(f"saved_{k}", {"val": importer.symbols.example_of(graph.type_of(operand))})
            for k, operand in enumerate(graph.outputs[len(results) :])
        ]


def _kind_of(saved: Described) -> int:
    value = saved.meta["val"]
    if isinstance(value, torch.Tensor):
        return _UNCHECKED_TENSOR if saved.meta.get("saved_tensor_with_no_vc_check") else _CHECKED_TENSOR
    return _NUMBER if isinstance(value, (torch.SymInt, torch.SymFloat, torch.SymBool)) else _OBJECT


def _reordered(items: list[Any], start: int, order: Sequence[int]) -> list[Any]:
    return [*items[:start], *(items[start + k] for k in order), *items[start + len(order) :]]
