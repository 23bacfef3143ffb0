"""A call of the user's own Triton kernel, as a graph gives it."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from torch._higher_order_ops.triton_kernel_wrap import kernel_side_table
from torch.fx import Node

from ferrite._captured import RefusedError

FUNCTIONAL = "triton_kernel_wrapper_functional"
MUTATING = "triton_kernel_wrapper_mutation"
_INDICES = ("kernel_idx", "constant_args_idx")
_KNOWN_FIELDS = {*_INDICES, "grid", "tma_descriptor_metadata", "kwargs", "tensors_to_clone", "launch_kwargs"}
_USUAL_DESCRIPTOR = ((), ("triton.tools.tensor_descriptor", "TensorDescriptor"))
_PLAIN = (type(None), bool, int, float, str)


@dataclass(frozen=True)
class TritonCall:
    """At run time it takes a value for each of `names`, and then three for the grid of each of the kernel's configs."""

    indices: tuple[int, int]  # of the kernel and of its constant arguments, in PyTorch's tables for this process
    names: list[str]
    numbers: dict[str, object]  # more constant arguments
    block_shapes: dict[str, list[int]]  # of the tensors that the kernel gets as TMA descriptors
    keywords: list[str]  # which must not be passed by position

    @property
    def kernel(self) -> Any:
        return kernel_side_table.get_kernel(self.indices[0])

    @property
    def constants(self) -> dict[str, Any]:
        return {**kernel_side_table.get_constant_args(self.indices[1]), **self.numbers}


def indices_of(node: Node) -> tuple[int, int]:
    fields: Any = node.kwargs
    return fields[_INDICES[0]], fields[_INDICES[1]]


def read_triton_call(node: Node) -> tuple[TritonCall, list[Any]] | None:
    """Returns the call and its values, or None if only PyTorch's own wrapper can make it."""
    fields: Any = node.kwargs
    if getattr(node.target, "__name__", "") != FUNCTIONAL or not {k for k in fields if fields[k]} <= _KNOWN_FIELDS:
        return None
    block_shapes = {}
    for name, (kind, (block_shape, *maker)) in fields["tma_descriptor_metadata"].items():
        if kind != "stable" or tuple(maker) not in _USUAL_DESCRIPTOR or not all(type(n) is int for n in block_shape):
            return None
        block_shapes[name] = [*block_shape]
    given = {name: value for name, value in fields["kwargs"].items() if isinstance(value, Node)}
    numbers = {name: value for name, value in fields["kwargs"].items() if name not in given}
    call = TritonCall(indices_of(node), [*given], numbers, block_shapes, [*(fields.get("launch_kwargs") or ())])
    if not all(type(value) in _PLAIN for value in numbers.values()) or _runs_users_python(call.kernel):
        return None
    return call, [*given.values(), *itertools.chain(*fields["grid"])]


def _runs_users_python(kernel: Any) -> bool:
    return any(config.pre_hook for config in configs_of(kernel)) or bool(jit_function_of(kernel).pre_run_hooks)


def configs_of(kernel: Any) -> list[Any]:
    """None unless the kernel is autotuned."""
    return list(getattr(kernel, "configs", ()))


def jit_function_of(kernel: Any) -> Any:
    return kernel.fn if configs_of(kernel) else kernel


def describe_for_cache(node: Node) -> tuple[object, Mapping[str, Any]]:
    """Returns what Dynamo's `node` refers to by its indices, and its other fields."""
    import triton  # noqa: PLC0415 - the user has it, and we do not depend on it

    def describe(value: object) -> object:
        if isinstance(value, triton.JITFunction):
            return value.cache_key  # covers its source, what it calls and the globals that it reads
        if isinstance(value, triton.language.constexpr):
            return describe(value.value)
        if isinstance(value, (tuple, list)):
            return [*map(describe, value)]
        if isinstance(value, dict):
            return {name: describe(item) for name, item in value.items()}
        if type(value) not in _PLAIN and not isinstance(value, triton.language.dtype):
            raise RefusedError(f"a Triton kernel takes a {type(value).__name__}")
        return repr(value)

    call = TritonCall(indices_of(node), [], {}, {}, [])
    configs = [config.all_kwargs() for config in configs_of(call.kernel)]
    parts = [triton.__version__, jit_function_of(call.kernel), configs, call.constants, _runs_users_python(call.kernel)]
    return describe(parts), {name: value for name, value in node.kwargs.items() if name not in _INDICES}
