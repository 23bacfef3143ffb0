"""The torch.compile back end: AOTAutograd captures ATen graphs, and the C++ core compiles each."""

import functools
import os
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.fx import GraphModule

from ferrite._importer import Importer
from ferrite._layouts import layout_kernels
from ferrite._native import bridge
from ferrite._options import Options, read_settings
from ferrite._python_kernels import replaced
from ferrite._resizing import resizing_kernels
from ferrite._symbols import DTYPE_NAMES
from ferrite._unique import UNIQUE_KERNELS
from ferrite._written_inputs import guard_written_inputs

# PyTorch's CUDA wheels bring the NVRTC of their own major version.
_TARGETS = bridge.Targets(f"libnvrtc.so.{(torch.version.cuda or '').partition('.')[0]}")


def ferrite(
    graph: GraphModule,
    example_inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: Mapping[str, object] | None = None,
    name: str | None = None,  # noqa: ARG001 - torch.compile's label, for profilers
) -> Callable[..., Any]:
    chosen = read_settings(mode, options)
    capture = aot_autograd(
        inference_compiler=functools.partial(_compile, "inference", chosen),
        fw_compiler=functools.partial(_compile, "forward", chosen),
        bw_compiler=functools.partial(_compile, "backward", chosen),
        partition_fn=min_cut_rematerialization_partition,
        decompositions={},
        keep_inference_input_mutations=True,
    )
    with (
        replaced("py_kernels", resizing_kernels()),
        replaced("python_key_table", {**layout_kernels(), **UNIQUE_KERNELS}),
    ):
        compiled = capture(graph, example_inputs)
    return guard_written_inputs(compiled, graph, example_inputs)


# torch.compiler.reset() calls this.
ferrite.reset = bridge.free_cached_memory  # type: ignore[attr-defined]


def _compile(kind: str, options: Options, graph: GraphModule, _example_inputs: Sequence[Any]) -> Any:
    start = time.perf_counter()
    importer = Importer(graph)
    importer.run()
    bridge.add_compile_seconds("import", time.perf_counter() - start)
    compiled = bridge.compile(
        _TARGETS,
        importer.graph,
        importer.constants,
        _lowering_options(kind, options),
        importer.symbols.examples,
        len(os.sched_getaffinity(0)),
        _new_dump_directory(kind),
    )
    compiled._boxed_call = True  # AOTAutograd then passes one list, which the call empties
    return compiled


def _lowering_options(kind: str, options: Options) -> Any:
    return bridge.LoweringOptions(
        is_training=kind != "inference",
        eager_rng=options.eager_rng,
        is_deterministic=torch.are_deterministic_algorithms_enabled(),
        default_float=DTYPE_NAMES[torch.get_default_dtype()],
    )


def _new_dump_directory(kind: str) -> str:
    root = os.environ.get("FERRITE_DUMP")
    if not root:
        return ""
    Path(root).mkdir(parents=True, exist_ok=True)
    return tempfile.mkdtemp(prefix=f"{bridge.statistics()['graphs']:03}_{kind}_", dir=root)
