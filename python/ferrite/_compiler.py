"""Calls the core's compiler."""

import contextlib
import gc
import itertools
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from ferrite._cache import open_cache
from ferrite._captured import Captured
from ferrite._native import bridge
from ferrite._options import Options
from ferrite._symbols import DTYPE_NAMES

# PyTorch's CUDA wheels bring the NVRTC of their own version. ATEN_CPU_CAPABILITY caps its kernels and ours alike.
TARGETS = bridge.Targets(torch.version.cuda or "", torch.backends.cpu.get_cpu_capability() == "AVX512")
_DUMP_NUMBERS = itertools.count()


def compile_function(captured: Captured, options: Options) -> Any:
    """Kernels are built while Dynamo makes its guards, and those of the backward pass while the forward pass runs."""
    interface = captured.interface
    lowering = lowering_options(options, () if interface.differentiable else options.frozen)
    graphs = {"inference": captured.graph}
    if interface.differentiable:
        graphs = split_passes(captured.graph, interface.argument_count, interface.result_count, lowering)
    forward, *backward = (_start(kind, graph, captured.examples, lowering) for kind, graph in graphs.items())
    forward.wait_until_planned()
    return bridge.DirectCall(interface, captured.constants, forward, backward[0] if backward else None)


def compile_boxed(kind: str, graph: Any, constants: list[object], examples: dict[int, int], lowering: Any) -> Any:
    program = _start(kind, graph, examples, lowering)
    program.wait_until_planned()
    compiled = bridge.BoxedCall(program, constants, kind == "backward")
    compiled._boxed_call = True  # AOTAutograd then passes one list, which the call empties
    return compiled


def split_passes(joint: Any, argument_count: int, result_count: int, lowering: Any) -> dict[str, Any]:
    graphs = bridge.split_passes(joint, argument_count, result_count, _settings("joint", {}, lowering))
    return dict(zip(("forward", "backward"), graphs, strict=True))


def lowering_options(options: Options, frozen: Sequence[int] = ()) -> Any:
    return bridge.LoweringOptions(
        eager_rng=options.eager_rng,
        is_deterministic=torch.are_deterministic_algorithms_enabled(),
        default_float=DTYPE_NAMES[torch.get_default_dtype()],
        may_replay=options.cuda_graphs,
        frozen=frozen,
    )


@contextlib.contextmanager
def stage(name: str) -> Iterator[None]:
    """Times a stage, and pauses Python's garbage collector, which would find little among a stage's many objects."""
    start, collects = time.perf_counter(), gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collects:
            gc.enable()
        bridge.add_compile_seconds(name, time.perf_counter() - start)


def _start(kind: str, graph: Any, examples: dict[int, int], lowering: Any) -> Any:
    program = bridge.PendingProgram(graph, TARGETS, _settings(kind, examples, lowering))
    if os.environ.get("FERRITE_DUMP"):
        program.wait_until_planned()
    return program


def _settings(kind: str, examples: dict[int, int], lowering: Any) -> Any:
    cache = bridge.Cache() if torch.compiler.config.force_disable_caches else open_cache()
    return bridge.CompileOptions(lowering, examples, len(os.sched_getaffinity(0)), _new_dump_directory(kind), cache)


def _new_dump_directory(kind: str) -> str:
    root = os.environ.get("FERRITE_DUMP")
    if not root:
        return ""
    Path(root).mkdir(parents=True, exist_ok=True)
    return tempfile.mkdtemp(prefix=f"{next(_DUMP_NUMBERS):03}_{kind}_", dir=root)
