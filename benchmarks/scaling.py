"""Shows how Ferrite's own stages grow with the graph, and that dropped kernels leave no memory behind.

python benchmarks/scaling.py depth|kernels

The graphs are built by hand, since PyTorch's tracing would take a hundred times as long.
"""

import gc
import multiprocessing
import operator
import resource
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node

import ferrite
from ferrite._aot_capture import _compile
from ferrite._options import Options

aten = torch.ops.aten
torch.compiler.config.force_disable_caches = True


def placed(node: Node, value: object) -> Node:
    node.meta["val"] = value
    return node


def deep_network(layers: int) -> GraphModule:
    """Ten nodes a layer."""
    graph, x, row = Graph(), torch.empty(32, 32), torch.empty(32, 1)
    stream, weight = (placed(graph.placeholder(name), x) for name in ("stream", "weight"))

    def call(op: Any, *arguments: Any, value: object = x) -> Node:
        return placed(graph.call_function(op, arguments), value)

    for _ in range(layers):
        norm = call(aten.native_layer_norm.default, stream, [32], None, None, 1e-5, value=(x, row, row))
        scores = call(aten.mm.default, call(operator.getitem, norm, 0), call(aten.t.default, weight, value=x.t()))
        mixed = call(aten.mm.default, call(aten._softmax.default, call(aten.mul.Tensor, scores, 0.2), 1, False), weight)
        stream = call(aten.add.Tensor, stream, call(aten.tanh.default, call(aten.gelu.default, mixed)))
    graph.output((stream,))
    return GraphModule({}, graph)


def row_sums(widths: Iterable[int]) -> GraphModule:
    """Each width has a kernel of its own."""
    # Examples of ever larger sizes would fragment the heap themselves.
    graph, memory = Graph(), torch.empty(2**24)
    inputs = [placed(graph.placeholder(f"x{width}"), memory[: 2 * width].view(2, width)) for width in widths]
    graph.output([placed(graph.call_function(aten.sum.dim_IntList, (x, [1])), torch.empty(2)) for x in inputs])
    return GraphModule({}, graph)


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def measure_depth(layers: int) -> tuple[float, float]:
    _compile("inference", Options(), deep_network(2), [])
    module = deep_network(layers)
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before, start = resident_megabytes(), time.perf_counter()
    _compile("inference", Options(), module, [])
    seconds = time.perf_counter() - start
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    return seconds, int(peak.split()[1]) / 2**10 - before


def show_depth() -> None:
    for layers in (100, 1_000, 10_000):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            seconds, megabytes = pool.apply(measure_depth, [layers])
        print(f"{10 * layers:7} nodes: {seconds:6.2f} s, {megabytes:6.1f} MB")


def show_kernels() -> None:
    _compile("inference", Options(), row_sums(range(2, 20)), [])
    before, batch = resident_megabytes(), 100
    for first in range(batch, 15_000 + batch, batch):
        _compile("inference", Options(), row_sums(range(first, first + batch)), [])
    gc.collect()
    print(f"{ferrite.stats()['kernels_compiled']} kernels built and dropped: {resident_megabytes() - before:+.1f} MB")


if __name__ == "__main__":
    {"depth": show_depth, "kernels": show_kernels}[sys.argv[1]]()
