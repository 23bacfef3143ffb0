"""What the core needs to know about the target of an FX node."""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch._ops import HigherOrderOperator, OpOverload
from torch.fx import Node
from torch.utils.checkpoint import CheckpointPolicy

from ferrite._native import bridge
from ferrite._symbols import is_symbolic_integer

_FRAME = re.compile(r'File "(.*)", line (\d+), in .*\n(?:    (.*))?')
INT64 = range(-(2**63), 2**63)
_BUILTINS = set(bridge.builtin_names())
_IDENTITY = "builtin:identity"
_TAKEN_AS_THEY_ARE = (bridge.Operand, bridge.Expr, float, str, torch.dtype, torch.layout, torch.memory_format)
_RECOMPUTED = (CheckpointPolicy.MUST_RECOMPUTE, CheckpointPolicy.PREFER_RECOMPUTE)
TORCH_DIRECTORY = f"{Path(torch.__file__).parent}/"


@dataclass(frozen=True)
class Parameter:
    name: str
    default: object
    repeats: int | None  # in a list of integers, how often a single one stands for them all


@dataclass(frozen=True)
class Operator:
    name: str
    effect: Any
    may_alias: bool
    parameters: tuple[Parameter, ...] | None = None  # None where only Python can make the call


AWAIT_GRADIENTS = Operator("builtin:await_gradients", bridge.Effect.ORDERED, may_alias=True)


class NeedsPythonError(Exception):
    """An argument has no form that the core can hand to the dispatcher."""


def schema_arguments(
    op: Operator, args: Sequence[Any], kwargs: Mapping[str, Any], convert: Callable[[Any], Any]
) -> list[Any]:
    """All of a call's arguments, as the core takes them. `convert` gives a traced value's operand or expression."""

    def one(value: Any) -> Any:
        value = convert(value)
        if isinstance(value, (list, tuple)):
            return [*map(one, value)]
        if isinstance(value, torch.device):
            return str(value)
        if value is None or isinstance(value, _TAKEN_AS_THEY_ARE) or (isinstance(value, int) and value in INT64):
            return value
        raise NeedsPythonError(f"it passes a {type(value).__name__} to {op.name}")

    if op.parameters is None:
        raise NeedsPythonError(f"the dispatcher has no {op.name}")
    rest = (kwargs.get(parameter.name, parameter.default) for parameter in op.parameters[len(args) :])
    return [
        [value] * parameter.repeats
        if parameter.repeats and value is not None and not isinstance(value, list)
        else value
        for value, parameter in zip(map(one, (*args, *rest)), op.parameters, strict=True)
    ]


def hold_numbers(graph: Any, values: Sequence[Any]) -> list[Any]:
    """Gives numbers, expressions and None a value of the graph, as operands have."""
    others = [value for value in values if not isinstance(value, bridge.Operand)]
    types = [bridge.Type.opaque()] * len(others)
    source = bridge.Source(_IDENTITY, "", 0, False)
    made = iter(graph.add_call(_IDENTITY, others, types, bridge.Effect.NONE, False, source, []))
    return [value if isinstance(value, bridge.Operand) else next(made) for value in values]


@functools.cache
def describe(target: Callable[..., Any]) -> Operator:
    if isinstance(target, OpOverload):
        return _describe_overload(target)
    name = getattr(target, "__name__", str(target))
    if isinstance(target, HigherOrderOperator):
        return Operator(name, bridge.Effect.MUTATING if "mutation" in name else bridge.Effect.ORDERED, may_alias=True)
    is_arithmetic = getattr(target, "__module__", None) in ("_operator", "math") or name.lstrip("_").startswith("sym_")
    return Operator(name, bridge.Effect.NONE if is_arithmetic else bridge.Effect.ORDERED, may_alias=True)


def _describe_overload(op: OpOverload) -> Operator:
    schema = op._schema
    is_builtin = op.namespace in ("aten", "prims")
    if schema.is_mutable:
        effect = bridge.Effect.MUTATING
    elif not schema.returns or not is_builtin:
        effect = bridge.Effect.ORDERED
    else:
        effect = bridge.Effect.RANDOM if torch.Tag.nondeterministic_seeded in op.tags else bridge.Effect.NONE
    # The "unsafe" views hide their aliasing from the schema.
    is_unsafe_view = "unsafe_" in schema.name and "index" not in schema.name
    may_alias = not is_builtin or is_unsafe_view or any(r.alias_info is not None for r in schema.returns)
    parameters = tuple(
        Parameter(p.name, p.default_value, (p.N or 1) if "List[int]" in str(p.type) else None)  # type: ignore[attr-defined]
        for p in schema.arguments
    )
    is_dispatched = torch._C._dispatch_has_kernel(op.name())
    return Operator(f"{schema.name}.{op._overloadname}", effect, may_alias, parameters if is_dispatched else None)


def describe_on_integers(node: Node) -> Operator | None:
    """Python's comparisons and arithmetic, where the host has them: on integers, and `&` and `|` on booleans alone."""
    name = f"builtin:{getattr(node.target, '__name__', '')}"
    if name not in _BUILTINS or getattr(node.target, "__module__", None) not in ("_operator", "torch"):
        return None
    suits = _is_boolean if name.endswith(("_", "not")) else _is_integer
    values = (each.meta.get("val") if isinstance(each, Node) else each for each in node.args)
    return Operator(name, bridge.Effect.NONE, may_alias=False) if all(map(suits, values)) else None


def _is_boolean(value: object) -> bool:
    return isinstance(value, (bool, torch.SymBool))


def _is_integer(value: object) -> bool:
    return is_symbolic_integer(value) or (type(value) is int and value in INT64)


def read_checkpoint(node: Node) -> tuple[int, bool]:
    """Returns the number of the node's activation checkpoint, or 0, and whether it must not run again."""
    policy = node.meta.get("recompute")
    if policy is None:
        return 0, False
    # PyTorch orders effects by a token, and seeds a DTensor's numbers from a state of its own.
    runs_once = getattr(node.target, "__name__", "") in ("with_effects", "run_dtensor_rng_op")
    return node.meta.get("ac_graph_id", 0) + 1, runs_once or policy not in _RECOMPUTED


def location_of(node: Node) -> str:
    """Returns the innermost frame outside PyTorch, as `file:line: code`."""
    return _user_location(node.meta.get("stack_trace") or "")


@functools.lru_cache(maxsize=4096)
def _user_location(stack_trace: str) -> str:
    frames = _FRAME.findall(stack_trace)
    if not frames:
        return ""
    file, line, code = next((f for f in reversed(frames) if not f[0].startswith(TORCH_DIRECTORY)), frames[-1])
    # A path need not be valid UTF-8.
    return f"{file}:{line}: {code.strip()}".encode(errors="backslashreplace").decode()
