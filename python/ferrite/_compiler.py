"""Calls the core's compiler."""

import contextlib
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from ferrite._cache import open_cache
from ferrite._native import bridge
from ferrite._options import Options
from ferrite._symbols import DTYPE_NAMES

# PyTorch's CUDA wheels bring the NVRTC of their own version.
_TARGETS = bridge.Targets(torch.version.cuda or "")


def compile_graph(kind: str, graph: Any, constants: list[object], examples: dict[int, int], lowering: Any) -> Any:
    threads = len(os.sched_getaffinity(0))
    cache = bridge.Cache() if torch.compiler.config.force_disable_caches else open_cache()
    compiled = bridge.compile(_TARGETS, graph, constants, lowering, examples, threads, new_dump_directory(kind), cache)
    compiled._boxed_call = True  # AOTAutograd then passes one list, which the call empties
    return compiled


def lowering_options(options: Options, *, is_training: bool) -> Any:
    return bridge.LoweringOptions(
        is_training=is_training,
        eager_rng=options.eager_rng,
        is_deterministic=torch.are_deterministic_algorithms_enabled(),
        default_float=DTYPE_NAMES[torch.get_default_dtype()],
    )


@contextlib.contextmanager
def timing_import() -> Iterator[None]:
    start = time.perf_counter()
    yield
    bridge.add_compile_seconds("import", time.perf_counter() - start)


def new_dump_directory(kind: str) -> str:
    root = os.environ.get("FERRITE_DUMP")
    if not root:
        return ""
    Path(root).mkdir(parents=True, exist_ok=True)
    return tempfile.mkdtemp(prefix=f"{bridge.statistics()['graphs']:03}_{kind}_", dir=root)
