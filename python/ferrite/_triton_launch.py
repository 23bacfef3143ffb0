"""Lets Triton tune, compile and launch a kernel once, and tells the bridge how to repeat that launch."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from triton.backends.nvidia.driver import TMA_DTYPE_DEVICE_TO_HOST
from triton.tools.tensor_descriptor import TensorDescriptor

from ferrite._native import bridge
from ferrite._triton_call import TritonCall, configs_of, jit_function_of

_Kind = bridge.TritonParameter.Kind
_WARP_THREADS = 32
_SCALARS = {
    **{f"{sign}{bits}": (_Kind.INTEGER, max(1, bits // 8)) for sign in "iu" for bits in (1, 8, 16, 32, 64)},
    "fp32": (_Kind.FLOAT, 4),
    "fp64": (_Kind.FLOAT, 8),
}


class _UnusualError(Exception):
    """Only Triton's own launcher can make this launch."""


def find_tuning_keys(call: TritonCall) -> list[bool]:
    """For each of the call's names, whether the autotuner chooses anew for each value."""
    return [len(configs_of(call.kernel)) > 1 and name in call.kernel.keys for name in call.names]


def launch(call: TritonCall, values: Sequence[Any]) -> Any:
    """Returns a TritonPlan, or None if this function has to make such a launch each time."""
    given = {**call.constants, **dict(zip(call.names, values, strict=False))}
    given |= {name: TensorDescriptor.from_tensor(given[name], shape) for name, shape in call.block_shapes.items()}
    # The autotuner's hooks see only the arguments that are passed by position.
    leading = itertools.takewhile(lambda name: name in given and name not in call.keywords, call.kernel.arg_names)
    positional = [given.pop(name) for name in [*leading]]
    bound: dict[str, Any] = {}

    def grid_position() -> int:
        # A config may also hold options of the compiler, which are no arguments and leave the grid alone.
        fits = [all(bound.get(k, v) == v for k, v in each.kwargs.items()) for each in configs_of(call.kernel)]
        return len(call.names) + 3 * (fits.index(True) if fits else 0)

    def grid(arguments: dict[str, Any]) -> Sequence[int]:
        bound.update(arguments)
        return values[grid_position() :][:3]

    compiled = call.kernel[grid](*positional, **given)
    try:
        return _plan(call, compiled, bound, grid_position())
    except _UnusualError:
        return None


def _plan(call: TritonCall, compiled: Any, bound: dict[str, Any], grid_position: int) -> Any:
    facts = compiled.metadata
    if (
        facts.target.backend != "cuda"
        or facts.num_ctas != 1
        or facts.launch_cooperative_grid
        or facts.profile_scratch_size
    ):
        raise _UnusualError
    descriptors = iter(getattr(facts, "tensordesc_meta", None) or ())
    parameters = []
    for name in jit_function_of(call.kernel).arg_names:
        kind = compiled.src.signature[name]
        position = call.names.index(name) if name in call.names else -1
        if name in call.block_shapes:
            parameters += _describe_descriptor(position, len(call.block_shapes[name]), descriptors)
        elif kind != "constexpr":
            parameters.append(_describe_parameter(kind, position, bound[name]))
    parameters += [bridge.TritonParameter(_Kind.SCRATCH, 8), bridge.TritonParameter(_Kind.INTEGER, 8)]
    return bridge.TritonPlan(
        owner=compiled,
        function=compiled.function,
        threads=_WARP_THREADS * facts.num_warps,
        shared_bytes=facts.shared,
        scratch_bytes=facts.global_scratch_size,
        grid_position=grid_position,
        parameters=parameters,
    )


def _describe_parameter(kind: object, position: int, value: object) -> Any:
    if isinstance(value, torch.Tensor) and position >= 0 and str(kind).startswith("*"):
        return bridge.TritonParameter(_Kind.ADDRESS, 8, position)
    if kind not in _SCALARS or not isinstance(value, (int, float)) or (isinstance(value, int) and value >= 2**63):
        raise _UnusualError
    return bridge.TritonParameter(*_SCALARS[str(kind)], position, constant=value)


def _describe_descriptor(position: int, rank: int, descriptors: Iterator[Any]) -> list[Any]:
    """Before Hopper, Triton has no facts about it, and passes something else."""
    facts = next(descriptors, None)
    if facts is None or facts["fp4_padded"] or facts.get("is_im2col"):
        raise _UnusualError
    tiling = [TMA_DTYPE_DEVICE_TO_HOST[facts["elem_type"]], facts["swizzle"], *facts["block_size"]]
    return [
        bridge.TritonParameter(_Kind.TENSOR_MAP, 128, position, details=tiling),
        *(bridge.TritonParameter(_Kind.SIZE, 4, position, details=[d]) for d in range(rank)),
        *(bridge.TritonParameter(_Kind.STRIDE, 8, position, details=[d]) for d in range(rank)),
    ]
