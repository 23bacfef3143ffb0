"""A forward or backward pass that only the core can read, in the form of the FX graph that AOTAutograd asks for."""

import functools
import itertools
import operator
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch.fx import Graph, GraphModule, Node

from ferrite._captured import storage_of
from ferrite._compiler import compile_boxed
from ferrite._symbols import empty_of

_NUMBERS = itertools.count()
_PASSES: "weakref.WeakValueDictionary[int, Pass]" = weakref.WeakValueDictionary()


class Saved(NamedTuple):
    """Describes a value that the joint graph has no node for."""

    name: str
    meta: dict[str, Any]


Described = Node | Saved


@dataclass(eq=False)
class Pass:
    kind: str
    graph: Any
    constants: list[object]
    examples: dict[int, int]
    lowering: Any
    tensors: list[torch.Tensor | None] = field(default_factory=list)  # an example of each output that is one

    @functools.cached_property
    def compiled(self) -> Any:
        return compile_boxed(self.kind, self.graph, self.constants, self.examples, self.lowering)

    def as_module(self, inputs: Sequence[Described], outputs: Sequence[object]) -> GraphModule:
        """An output is described too, unless it is a constant."""
        number = next(_NUMBERS)
        _PASSES[number] = self
        graph = Graph()
        placeholders = [_with_meta(graph.placeholder(each.name), each.meta) for each in inputs]
        values = [output.meta.get("val") if isinstance(output, Described) else output for output in outputs]
        self.tensors = [value if isinstance(value, torch.Tensor) else None for value in values]
        call = _with_meta(graph.call_function(run_pass, (number, *placeholders)), {"val": values, "pass": self})
        nodes = {operand.value: node for operand, node in zip(self.graph.inputs, placeholders, strict=False)}

        def result(k: int, operand: Any) -> Any:
            if not isinstance(output := outputs[k], Described):
                return output
            if operand.value not in nodes:
                item = graph.call_function(operator.getitem, (call, k), name=output.name)
                nodes[operand.value] = _with_meta(item, output.meta)
            return nodes[operand.value]

        graph.output(tuple(itertools.starmap(result, enumerate(self.graph.outputs))))
        return GraphModule({}, graph)


def find_sole_pass(module: GraphModule) -> Pass | None:
    """The pass that `module` runs, unless AOTAutograd has added to it."""
    calls = [node for node in module.graph.nodes if node.op == "call_function" and node.target is not operator.getitem]
    return calls[0].meta.get("pass") if len(calls) == 1 else None


def _with_meta(node: Node, meta: dict[str, Any]) -> Node:
    node.meta = dict(meta)
    return node


def run_pass(number: int, *arguments: Any) -> Any:
    """Compiled autograd traces a backward pass again, and then sees it as one operator."""
    own = _PASSES[number]
    if torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE) is None:
        return own.compiled(list(arguments))
    integers = list(itertools.takewhile(lambda argument: isinstance(argument, (int, torch.SymInt)), arguments))
    gradients = iter(torch.ops.ferrite.run_backward(number, integers, arguments[len(integers) :]))
    return [None if example is None else next(gradients) for example in own.tensors]


def _run_backward(number: int, integers: list[int], tensors: list[torch.Tensor | None]) -> list[torch.Tensor]:
    own = _PASSES[number]
    # An operator's results share no memory.
    taken = {_memory_of(x) for x in tensors if x is not None}
    gradients = []
    for x, example in zip(own.compiled([*integers, *tensors]), own.tensors, strict=True):
        if example is not None:
            gradients.append(x.clone() if _memory_of(x) in taken else x)
            taken.add(_memory_of(x))
    return gradients


def _memory_of(x: torch.Tensor) -> int:
    return storage_of(x) if x.layout == torch.strided else int(x._cdata)


def _fake_backward(number: int, integers: list[int], _tensors: list[torch.Tensor | None]) -> list[torch.Tensor]:
    """A backward pass takes all symbols first, in their order."""
    own = _PASSES[number]
    types = map(own.graph.type_of, own.graph.outputs)
    return [
        empty_of(each, integers, x.dtype)
        if each.is_tensor
        else torch.empty(x.shape, dtype=x.dtype, device=x.device, layout=x.layout)
        for each, x in zip(types, own.tensors, strict=True)
        if x is not None
    ]


_LIBRARY = torch.library.Library("ferrite", "FRAGMENT")
_LIBRARY.define("run_backward(int number, SymInt[] integers, Tensor?[] tensors) -> Tensor[]")
_LIBRARY.impl("run_backward", _run_backward, "CompositeExplicitAutograd")
torch.library.register_fake("ferrite::run_backward", _fake_backward, lib=_LIBRARY)
torch.fx.node.has_side_effect(torch.ops.ferrite.run_backward.default)
torch.fx.node.has_side_effect(run_pass)
torch.compiler.allow_in_graph(run_pass)
