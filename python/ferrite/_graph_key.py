"""Describes all that the compiled form of Dynamo's graph depends on, as the key of its entry in the cache."""

import functools
import hashlib
import itertools
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from types import BuiltinFunctionType, FunctionType
from typing import Any, cast

import sympy
import torch
from torch._ops import HigherOrderOperator
from torch.fx import GraphModule, Node
from torch.fx.node import map_aggregate
from torch.nn.attention import _cur_sdpa_kernel_backends

from ferrite._allow_list import is_allowed_call, is_own, name_of
from ferrite._captured import Argument, RefusedError, attribute_of, layout_of, storage_of
from ferrite._compiler import TARGETS
from ferrite._floats import can_stay_tensor
from ferrite._operators import location_of
from ferrite._options import Options
from ferrite._triton_call import MUTATING, describe_for_cache, indices_of

_LITERALS = (
    *(type(None), type(Ellipsis), bool, int, float, complex, str),
    *(torch.dtype, torch.device, torch.layout, torch.memory_format, torch.nn.attention.SDPBackend),
)
# Their graphs are attributes, and they keep nothing in tables of the process.
_HIGHER_ORDER = {
    *("associative_scan", "autograd_function_apply", "cond", "invoke_subgraph", "map_impl", "scan"),
    *("tag_activation_checkpoint", "while_loop"),
}
_TRANSFORMS = (
    "torch._C._functorch.",
    "torch._functorch.",
    "torch._C._autograd._saved_tensors_hooks_",
    "torch._C._set_fwd_grad_enabled",
)


class GraphKey:
    """Refuses a graph whose meaning lies partly outside it, as in a custom operator's Python."""

    def __init__(self, graph: GraphModule, arguments: Sequence[Argument], options: Options) -> None:
        self.symbols: dict[sympy.Symbol, Any] = {}  # in the order in which the arguments give them
        self.locations: list[str] = []  # by node. They are no part of the key, so that moved code still hits.
        self.triton_calls: list[tuple[int, int]] = []  # the indices of each, which differ between processes
        self._devices: set[torch.device] = set()
        self._held = {id(argument.given): k for k, argument in enumerate(arguments) if argument.attribute is not None}
        _require_same_grad_mode(graph)
        parts = [
            *self._describe_arguments(arguments),
            *self._describe_graph(graph),
            *sorted(TARGETS.describe(device.index) for device in self._devices if device.type in ("cpu", "cuda")),
            *(options, _global_modes(), _builds()),
        ]
        self.digest = hashlib.blake2b(repr(parts).encode()).hexdigest()

    def _describe_arguments(self, arguments: Sequence[Argument]) -> Iterator[object]:
        numbers = [
            (*layout_of(x), x.storage_offset()) if isinstance(x := argument.traced, torch.Tensor) else (x,)
            for argument in arguments
        ]
        symbolic: dict[sympy.Expr, Any] = {n.node.expr: n for each in numbers for n in each if not isinstance(n, int)}
        self.symbols = {expr: n for expr, n in symbolic.items() if expr.is_Symbol}
        if not all(expr.free_symbols <= self.symbols.keys() and n.node.has_hint() for expr, n in symbolic.items()):
            raise RefusedError("its sizes depend on more than its arguments")
        names = {symbol: sympy.Symbol(f"s{k}", integer=True) for k, symbol in enumerate(self.symbols)}
        texts = {expr: str(expr.xreplace(names)) for expr in symbolic}
        yield [n.node.shape_env.var_to_range[symbol] for symbol, n in self.symbols.items()]
        sharers: dict[int, int] = {}
        for k, (argument, each) in enumerate(zip(arguments, numbers, strict=True)):
            yield [n if isinstance(n, int) else texts[n.node.expr] for n in each]
            if isinstance(x := argument.given, torch.Tensor):
                self._devices.add(x.device)
                yield x.dtype, x.device, x.requires_grad, x.is_leaf, sharers.setdefault(storage_of(x), k)

    def _describe_graph(self, module: GraphModule) -> Iterator[object]:
        if "_checkpoint_context_fn" in module.meta:
            raise RefusedError("a checkpoint has a policy in Python")
        _require_unpatched({node.target for node in module.graph.nodes})
        numbers: dict[Node, _Number] = {}

        def describe(value: Any) -> Any:
            if isinstance(value, Node):
                return numbers[value]
            if type(value) not in _LITERALS:
                raise RefusedError(f"it holds a {type(value).__name__}")
            return value

        for node in module.graph.nodes:
            numbers[node] = _Number(len(numbers))
            self.locations.append(location_of(node))
            example = node.meta.get("example_value")
            if isinstance(example, torch.SymFloat) and not can_stay_tensor(node):
                raise RefusedError("PyTorch guards on the value of a float in it")
            if isinstance(example, torch.Tensor):
                # "cuda" means the current one.
                self._devices.add(example.device)
                yield example.device
            if node.op == "get_attr":
                yield self._describe_attribute(attribute_of(module, node), node)
            elif getattr(node.target, "__name__", "") == MUTATING:
                self.triton_calls.append(indices_of(node))
                kernel, fields = describe_for_cache(node)
                yield kernel, map_aggregate(fields, describe)
            else:
                yield node.op, _describe_target(node), map_aggregate((node.args, node.kwargs), describe)

    def _describe_attribute(self, value: object, node: Node) -> object:
        if isinstance(value, GraphModule):
            return [*self._describe_graph(value)]
        if id(value) not in self._held:
            raise RefusedError(f"it refers to the {type(value).__name__} {node.target}")
        return self._held[id(value)]


class _Number(int):
    def __repr__(self) -> str:
        return f"%{int(self)}"


def _describe_target(node: Node) -> str:
    if node.op in ("placeholder", "output"):
        return ""
    target: Any = node.target
    name = name_of(target)
    is_transform = node.op == "call_function" and name.startswith(_TRANSFORMS) and is_own(target)
    if not (
        is_allowed_call(node) or is_transform or (isinstance(target, HigherOrderOperator) and name in _HIGHER_ORDER)
    ):
        raise RefusedError(f"it calls {name}, which may do something else next time")
    return name


def _require_unpatched(targets: Iterable[object]) -> None:
    """A function such as `multi_head_attention_forward` is one node, and looks up others that users replace."""
    open_functions = [target for target in targets if isinstance(target, FunctionType)]
    seen = set(open_functions)
    while open_functions:
        function = open_functions.pop()
        for name, names in itertools.product(function.__code__.co_names, (function.__globals__, vars(torch))):
            called = names.get(name)
            if isinstance(called, FunctionType) and called not in seen and is_own(called):
                seen.add(called)
                open_functions += [called] if called.__globals__ is function.__globals__ else []
            elif _is_users(called):
                raise RefusedError(f"{name} is replaced, which {function.__name__} calls")


def _is_users(called: object) -> bool:
    if isinstance(called, FunctionType):
        return not is_own(called) and called.__module__.partition(".")[0] not in sys.stdlib_module_names
    is_native = isinstance(called, (type, BuiltinFunctionType)) or type(called).__module__.startswith(
        ("torch", "typing")
    )
    return callable(called) and not is_native


def _require_same_grad_mode(graph: GraphModule) -> None:
    changes = graph.graph.find_nodes(op="call_function", target=torch._C._set_grad_enabled)
    if changes and changes[-1].args[0] != torch.is_grad_enabled():
        raise RefusedError("it leaves the gradient mode changed")


def _global_modes() -> object:
    functorch, backends, utils = torch._functorch.config, cast("Any", torch.backends), cast("Any", torch.utils)
    return (
        (torch.is_grad_enabled(), torch.is_inference_mode_enabled(), torch.get_default_dtype()),
        [(torch.is_autocast_enabled(kind), torch.get_autocast_dtype(kind)) for kind in ("cpu", "cuda")],
        (torch.get_deterministic_debug_mode(), utils.deterministic.fill_uninitialized_memory),
        (_cur_sdpa_kernel_backends(with_priority=True), backends.cuda.fp16_bf16_reduction_math_sdp_allowed()),
        (backends.cudnn.enabled, backends.cudnn.deterministic, backends.mkldnn.enabled),
        (backends.cuda.matmul.fp32_precision, backends.mkldnn.matmul.fp32_precision),
        (functorch.activation_memory_budget, functorch.backward_pass_autocast),
    )


@functools.cache
def _builds() -> object:
    """The cache itself adds the build of the extension."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return hashlib.blake2b(sources).hexdigest(), torch.__version__, torch.version.git_version
