"""Describes an FX graph of ATen calls to the core, node by node."""

import functools
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from torch._higher_order_ops.auto_functionalize import auto_functionalized_v2
from torch._ops import OpOverload
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg
from torch.utils import _pytree as pytree

from ferrite._captured import attribute_of, copy_to_change
from ferrite._control_flow import ControlFlow, read_control_flow
from ferrite._mutating_operators import call_in_place
from ferrite._native import bridge
from ferrite._operators import (
    AWAIT_GRADIENTS,
    NeedsPythonError,
    Operator,
    describe,
    describe_on_integers,
    hold_numbers,
    location_of,
    read_checkpoint,
    schema_arguments,
)
from ferrite._passes import run_pass
from ferrite._symbols import Symbols, is_symbolic_integer
from ferrite._triton_call import TritonCall, read_triton_call

_COPY_WHOLE_STORAGE = {
    getattr(torch.ops.aten, name).default for name in ("copy", "slice_scatter", "select_scatter", "diagonal_scatter")
}


class Importer:
    """Builds `graph`, whose inputs are the module's and then `constants`."""

    def __init__(self, module: GraphModule) -> None:
        self.graph = bridge.Graph()
        self.constants: list[object] = []
        self.symbols = Symbols()
        self._module = module
        self._values: dict[Node, Any] = {}  # an Operand, or a sequence of them for several results
        self._objects: set[Node] = set()  # whose value is a Python object
        self._whole_storages = _copies_that_as_strided_sees(module)

    def run(self, unused_inputs: int = 0) -> None:
        """`unused_inputs` more inputs come before the constants."""
        self.add_inputs(self._module.graph.find_nodes(op="placeholder"))
        self.add_unused_inputs(unused_inputs)
        self.add_nodes(self._module.graph.nodes)
        self.graph.outputs = self.operands(pytree.tree_leaves(self._module.graph.output_node().args[0]))

    def add_inputs(self, inputs: Sequence[Node]) -> None:
        self.symbols.declare_plain_symbols(node.meta.get("val") for node in inputs)
        for node in inputs:
            self._define(node, self.graph.add_input(self.symbols.type_of(node.meta.get("val"))))

    def add_unused_inputs(self, count: int) -> None:
        for _ in range(count):
            self.graph.add_input(bridge.Type.opaque())

    def add_nodes(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            try:
                self._import(node)
            except Exception as error:
                error.add_note(f'Ferrite failed in stage "import", in {node.target} at {location_of(node)}')
                raise

    def await_gradients(self, placeholders: Sequence[Node]) -> None:
        """Ends the forward pass of a joint graph."""
        values = [node.meta.get("val") for node in placeholders]
        operands = self._add_call(self._module.graph.output_node(), AWAIT_GRADIENTS, [], values)
        for node, operand in zip(placeholders, operands, strict=True):
            self._define(node, operand)

    def _import(self, node: Node) -> None:
        if node.op == "get_attr":
            value = self._attribute(node)
            self._values[node] = self._constant(value)
            if not isinstance(value, torch.Tensor):
                self._objects.add(node)
        elif node.target is operator.getitem and isinstance(self._values.get(node.args[0]), (Sequence, Mapping)):  # type: ignore[arg-type]
            self._values[node] = self._values[node.args[0]][node.args[1]]  # type: ignore[index]
        elif node.target is run_pass:
            self._import_pass(node)
        elif (flow := read_control_flow(node, self._attribute)) is not None:
            self._import_control_flow(node, flow)
        elif (
            node.target is auto_functionalized_v2 and isinstance(node.args[0], OpOverload) and node.kwargs["_all_bases"]
        ):
            self._import_mutating_call(node)
        elif (triton := read_triton_call(node)) is not None:
            self._import_triton_call(node, *triton)
        elif callable(node.target):
            self._import_call(node, node.target)
        elif node.op not in ("placeholder", "output"):
            raise NotImplementedError(f"Ferrite takes no {node.op} nodes.")

    def _attribute(self, node: Node) -> Any:
        return attribute_of(self._module, node)

    def _define(self, node: Node, operand: Any) -> None:
        self._values[node] = operand
        if not isinstance(
            node.meta.get("val"), (torch.Tensor, torch.SymInt, torch.SymFloat, torch.SymBool, int, float)
        ):
            self._objects.add(node)

    def _constant(self, value: object) -> Any:
        self.constants.append(value)
        return self.graph.add_input(self.symbols.type_of(value))

    def _add_call(
        self, node: Node, op: Operator, arguments: list[Any], results: list[Any], regions: Sequence[Any] = ()
    ) -> list[Any]:
        known = self.symbols.count
        types = [self.symbols.type_of(result) for result in results]
        effect = op.effect
        # Lowering would lose the pinning, and the elements around a patch's result, which `as_strided` can reach.
        needs_pytorchs_memory = node.kwargs.get("pin_memory") or node in self._whole_storages
        if effect != bridge.Effect.MUTATING and (self.symbols.count > known or needs_pytorchs_memory):
            effect = bridge.Effect.ORDERED
        source = bridge.Source(op.name, location_of(node), *read_checkpoint(node))
        operands: list[Any] = self.graph.add_call(op.name, arguments, types, effect, op.may_alias, source, regions)
        return operands

    def _import_call(self, node: Node, target: Callable[..., Any]) -> None:
        op, value = describe(target), node.meta.get("val")
        if (arithmetic := describe_on_integers(node)) is not None:
            # By the operands' own values: their expressions already take for granted what an assertion is to check.
            operands = list(map_arg(node.args, self._values.__getitem__))
            (self._values[node],) = self._add_call(node, arithmetic, operands, [value])
            return
        try:
            arguments = self._schema_arguments(node, op)
        except NeedsPythonError:
            self._import_python_call(node, target, op)
            return
        if isinstance(value, (tuple, list)):
            results, structure = pytree.tree_flatten(value)
            self._values[node] = pytree.tree_unflatten(self._add_call(node, op, arguments, results), structure)
        elif value is None:
            self._add_call(node, op, arguments, [])
        else:
            (self._values[node],) = self._add_call(node, op, arguments, [value])

    def _schema_arguments(self, node: Node, op: Operator) -> list[Any]:
        if node.meta.get("val") is None and node.users:
            raise NeedsPythonError
        return schema_arguments(op, node.args, node.kwargs, self._argument)

    def _argument(self, value: object) -> Any:
        if not isinstance(value, Node):
            return value
        if value in self._objects:
            raise NeedsPythonError
        return self._expression_or_value(value)

    def _expression_or_value(self, node: Node) -> Any:
        """An integer that is given as an expression needs no code: the nodes that computed it are then dead."""
        value = node.meta.get("val")
        found = self.symbols.find(value) if isinstance(value, torch.SymInt) and is_symbolic_integer(value) else None
        held = self._values[node] if found is None else found
        return list(held) if isinstance(held, tuple) else held

    def _import_python_call(self, node: Node, target: Callable[..., Any], op: Operator) -> None:
        args, kwargs = map_arg((node.args, node.kwargs), self._values.__getitem__)
        results = [node.meta.get("val")]
        self._define(node, *self._call_python(node, op, lambda a, k: [target(*a, **k)], (args, kwargs), results))

    def _call_python(
        self, node: Node, op: Operator, function: Callable[..., Any], given: Sequence[Any], results: list[Any]
    ) -> list[Any]:
        """Adds a call of `function`, which returns one value for each of `results`. Operands may nest in `given`."""
        leaves, structure = pytree.tree_flatten(given)
        positions = [k for k, leaf in enumerate(leaves) if isinstance(leaf, bridge.Operand)]

        def call(values: list[object]) -> Any:
            filled = list(leaves)
            for position, value in zip(positions, values, strict=True):
                filled[position] = value
            return function(*pytree.tree_unflatten(filled, structure))

        arguments = [self._constant(call), *(leaves[k] for k in positions)]
        return self._add_call(node, Operator(f"python:{op.name}", op.effect, op.may_alias), arguments, results)

    def _copies_to_change(self, node: Node) -> list[Any]:
        bases: Any = node.kwargs["_all_bases"]
        return [*map(self._copy_to_change, [node] * len(bases), bases, node.meta["val"][-len(bases) :])]

    def _copy_to_change(self, node: Node, original: Node, value: object) -> Any:
        copy = Operator("python:copy_to_change", bridge.Effect.NONE, may_alias=False)
        return self._add_call(node, copy, [self._constant(copy_to_change), self._values[original]], [value])[0]

    def _import_triton_call(self, node: Node, call: TritonCall, values: list[Any]) -> None:
        arguments = [self._expression_or_value(value) if isinstance(value, Node) else value for value in values]
        self._values[node] = changed = {}
        for name, value in node.meta["val"].items():
            position = call.names.index(name)
            arguments[position] = changed[name] = self._copy_to_change(node, values[position], value)
        op = Operator("python:triton", bridge.Effect.MUTATING, may_alias=False)
        self._add_call(node, op, [self._constant(call), *arguments], [])

    def _import_mutating_call(self, node: Node) -> None:
        """Splits a custom operator's functional form into copies and the call, so that the core can drop the copies."""
        target: Any = node.args[0]
        kwargs: Any = map_arg(node.kwargs, self._values.__getitem__)
        values, count = node.meta["val"], len(kwargs["_all_bases"])
        bases = self._copies_to_change(node)
        offsets = [n if isinstance(n := base.storage_offset(), int) else None for base in values[-count:]]
        results = self._call_python(
            node,
            Operator(str(target), bridge.Effect.MUTATING, may_alias=False),
            functools.partial(call_in_place, target, offsets),
            [{**kwargs, "_all_bases": bases}],
            list(values[:-count]),
        )
        self._values[node] = [*results, *bases]

    def _import_control_flow(self, node: Node, flow: ControlFlow) -> None:
        # Each region takes the operands, and then the constants of all.
        regions = [Importer(region) for region in flow.regions]
        constants: list[object] = []
        for k, region in enumerate(regions):
            region.run(unused_inputs=len(constants))
            constants += region.constants
            for earlier in regions[:k]:
                earlier.add_unused_inputs(len(region.constants))
        bases = self._copies_to_change(node) if flow.written else []
        operands = self.operands(flow.operands)
        for position, base in flow.written.items():
            operands[position] = bases[base]
        arguments = [*flow.counts, *operands, *map(self._constant, constants)]
        op = Operator(flow.name, bridge.Effect.MUTATING if bases else bridge.Effect.ORDERED, may_alias=not bases)
        results = self._add_call(node, op, arguments, list(flow.results), [region.graph for region in regions])
        self._values[node] = [*results[flow.hidden_results :], *bases]

    def _import_pass(self, node: Node) -> None:
        own = node.meta["pass"]
        arguments = [*self.operands(node.args[1:]), *map(self._constant, own.constants)]
        op = Operator("invoke", bridge.Effect.MUTATING, may_alias=True)
        self._values[node] = self._add_call(node, op, arguments, list(node.meta["val"]), [own.graph])

    def operands(self, values: Sequence[object]) -> list[Any]:
        """Gives numbers, expressions and None a value of the graph too."""

        def hold(value: object) -> Any:
            if isinstance(value, Node):
                return self._expression_or_value(value)
            return value if value is None else self._constant(value)

        return hold_numbers(self.graph, [*map(hold, values)])


def _copies_that_as_strided_sees(module: GraphModule) -> set[Node]:
    seen = set()
    for node in reversed(module.graph.nodes):
        passes_on = node.target in _COPY_WHOLE_STORAGE or getattr(
            node.target, "is_view", node.target is operator.getitem
        )
        if "as_strided" in str(node.target) or (passes_on and node in seen):
            seen.update(node.all_input_nodes[:1])
    return {node for node in seen if node.target in _COPY_WHOLE_STORAGE}
