"""Answers what the C++ recorder has not seen yet, by asking fake tensors. See bridge/recorder.h."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch._dispatch.python import no_python_dispatcher
from torch._ops import OpOverload
from torch._subclasses import FakeTensorMode

from ferrite._allow_list import OFFSET_POSITIONS, is_allowed_operator
from ferrite._captured import RefusedError, layout_of
from ferrite._native import bridge
from ferrite._operators import AWAIT_GRADIENTS, Operator, describe, hold_numbers, schema_arguments
from ferrite._symbols import DTYPE_NAMES, Symbols, is_symbolic_integer

_aten = torch.ops.aten


class Recording(bridge.Recorder):  # type: ignore[name-defined, misc]
    """`graph` takes the inputs, and then `constants`."""

    def __init__(self, shapes: Any) -> None:
        super().__init__()
        self.constants: list[object] = []
        self.symbols = Symbols()
        self._shapes = shapes
        self._mode = FakeTensorMode(shape_env=shapes)
        self._mode.cache_enabled = False  # the recorder never asks twice, and that cache never shrinks
        self._kinds: dict[object, Any] = {}

    def add_inputs(self, examples: Sequence[Any]) -> list[Any]:
        """Returns a stand-in for each tensor, and each integer as it is."""
        self.symbols.declare_plain_symbols(examples)
        operands = [self.graph.add_input(self.symbols.type_of(x)) for x in examples]
        return [
            self.stand_in(operand, self._kind_of(x)) if isinstance(x, torch.Tensor) else x
            for operand, x in zip(operands, examples, strict=True)
        ]

    def operands(self, values: Sequence[object]) -> list[Any]:
        return hold_numbers(self.graph, [*map(self._argument, values)])

    def write_back(self, target: torch.Tensor, value: torch.Tensor) -> None:
        operand, kind = self.find(target)
        self._add_call(describe(_aten.copy_.default), [operand, self._argument(value), False], [kind.type])

    def await_gradients(self, results: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        """Ends the forward pass. A gradient mostly lies in memory as its result does."""
        with self._mode:
            kinds = [self._kind_of(torch.empty_like(self._example(result))) for result in results]
        operands = self._add_call(AWAIT_GRADIENTS, [], [kind.type for kind in kinds])
        return [*map(self.stand_in, operands, kinds)]

    def learn(self, op: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        offset = OFFSET_POSITIONS.get(op, len(args))
        # The gradient of `as_strided` works on a new buffer, so that an offset of zero says nothing.
        if [*args[offset:]] == [0] and torch._C._current_autograd_node() is not None:
            args = args[:offset]
        examples = self._example(args)
        if op is _aten.lift_fresh.default:
            op, results = _aten.clone.default, examples[0]
        elif op.is_view and not self.symbols.count and is_allowed_operator(op, examples):
            results = self._view(op, *examples, **kwargs)
        else:
            with self._mode, self._shapes.ignore_fresh_unbacked_symbols():
                if not is_allowed_operator(op, examples):
                    raise RefusedError(f"it calls {op}")
                results = op(*examples, **{name: self._example(value) for name, value in kwargs.items()})
        known, types = self.symbols.count, list[Any]()
        learnt = None if results is None else self._with_kinds(results, types)
        if self.symbols.count > known:
            raise RefusedError(f"the sizes that {op} gives are no simple expressions")
        described = describe(op)
        self._add_call(described, schema_arguments(described, args, kwargs, self._argument), types)
        return learnt

    def adopt(self, tensor: torch.Tensor) -> None:
        if type(tensor) is not torch.Tensor or tensor.requires_grad or tensor.is_meta:
            raise RefusedError("it uses a tensor that is no input")
        kind = self._kind_of(tensor)
        self.constants.append(tensor)
        self.name(tensor, self.graph.add_input(kind.type), kind)

    def describe(self, number: Any) -> str:
        return str(id(self._argument(number)))

    def _view(self, op: OpOverload, x: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        """Asks eager's own kernel, which takes static sizes only and is many times faster than the fake one."""
        with no_python_dispatcher():
            views = op(torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="meta"), *args, **kwargs)
        return (
            [self._kind_of(y, x.device) for y in views] if isinstance(views, list) else self._kind_of(views, x.device)
        )

    def _add_call(self, op: Operator, arguments: list[Any], types: list[Any]) -> list[Any]:
        source = bridge.Source(op.name, "", 0, False)
        operands: list[Any] = self.graph.add_call(op.name, arguments, types, op.effect, op.may_alias, source, [])
        return operands

    def _example(self, value: Any) -> Any:
        if isinstance(value, (list, tuple)):
            return [*map(self._example, value)]
        return self.find(value)[1].example if isinstance(value, torch.Tensor) else value

    def _argument(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return self.find(value)[0]
        if not isinstance(value, (torch.SymInt, torch.SymFloat, torch.SymBool)):
            return value
        found = self.symbols.find(value) if is_symbolic_integer(value) else None
        if found is None:
            raise RefusedError(f"it computes {value} from sizes")
        return found

    def _with_kinds(self, results: Any, types: list[Any]) -> Any:
        """Also lists the type of each leaf."""
        if isinstance(results, (list, tuple)):
            items = [self._with_kinds(each, types) for each in results]
            return items if isinstance(results, list) else tuple(items)
        leaf = self._kind_of(results) if isinstance(results, torch.Tensor) else results
        types.append(leaf.type if isinstance(leaf, bridge.Kind) else self.symbols.type_of(leaf))
        return leaf

    def _kind_of(self, x: torch.Tensor, device: torch.device | None = None) -> Any:
        device = device or x.device
        if x.dtype not in DTYPE_NAMES or x.layout != torch.strided:
            raise RefusedError(f"it has a {x.layout} tensor of {x.dtype}")
        key = (x.dtype, device, *(n if isinstance(n, int) else n.node.expr for n in layout_of(x)))
        if key not in self._kinds:
            numbers = [
                n if isinstance(n, int) or not n.node.expr.is_Integer else int(n.node.expr) for n in layout_of(x)
            ]
            sizes, strides = numbers[: x.dim()], numbers[x.dim() :]
            example = self._fake(sizes, strides, x.dtype, device)
            self._kinds[key] = bridge.Kind(example, self.symbols.type_of(example), x.dtype, device, sizes, strides)
        return self._kinds[key]

    def _fake(self, sizes: list[Any], strides: list[Any], dtype: torch.dtype, device: torch.device) -> torch.Tensor:
        with self._mode:
            return torch.empty_strided(sizes, strides, dtype=dtype, device=device)
