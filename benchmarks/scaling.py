"""Shows how Ferrite's own stages grow with the graph, and that dropped kernels leave no memory behind.

python benchmarks/scaling.py depth|kernels

The graphs are built by hand, since Dynamo would take a hundred times as long.
"""

import ctypes
import gc
import multiprocessing
import operator
import resource
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import torch
import torch.nn.functional as F
from torch._guards import TracingContext, tracing
from torch._subclasses import FakeTensorMode
from torch.fx import Graph, GraphModule
from torch.fx._lazy_graph_module import _LazyGraphModule
from torch.fx.experimental.symbolic_shapes import ShapeEnv

import ferrite
from ferrite._captured import Argument
from ferrite._compiler import compile_function, stage
from ferrite._fast_capture import capture_fast
from ferrite._options import Options

torch.compiler.config.force_disable_caches = True


def deep_network(layers: int) -> GraphModule:
    """Ten nodes a layer."""
    graph = Graph()
    stream, weight = graph.placeholder("stream"), graph.placeholder("weight")
    for _ in range(layers):
        normed = graph.call_function(F.layer_norm, (stream, (32,)))
        scores = graph.call_function(torch.mm, (normed, graph.call_method("t", (weight,))))
        shares = graph.call_method("softmax", (graph.call_function(operator.mul, (scores, 0.2)), 1))
        mixed = graph.call_function(F.gelu, (graph.call_function(torch.mm, (shares, weight)),))
        step = graph.call_function(operator.mul, (graph.call_method("tanh", (mixed,)), 0.5))
        stream = graph.call_function(operator.add, (stream, step))
    graph.output((stream,))
    return _LazyGraphModule({}, graph)


def compile_graph(module: GraphModule, inputs: Sequence[torch.Tensor]) -> None:
    with tracing(TracingContext(FakeTensorMode(shape_env=ShapeEnv()))), stage("capture"):
        captured = capture_fast(module, [Argument(x, x) for x in inputs])
    function = compile_function(captured, Options())
    ferrite.stats()  # waits for the kernels
    del function


def compile_row_sums(widths: Iterable[int]) -> None:
    """Each width has a kernel of its own."""
    # Examples of ever larger sizes would fragment the heap themselves.
    graph, memory = Graph(), torch.empty(2**24)
    inputs = {graph.placeholder(f"x{width}"): memory[: 2 * width].view(2, width) for width in widths}
    graph.output([graph.call_method("sum", (x, 1)) for x in inputs])
    compile_graph(_LazyGraphModule({}, graph), [*inputs.values()])


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def measure_depth(layers: int, is_training: bool) -> tuple[float, float]:
    inputs = [torch.empty(32, 32), torch.empty(32, 32, requires_grad=is_training)]
    compile_graph(deep_network(2), inputs)
    module = deep_network(layers)
    ctypes.CDLL(None).malloc_trim(0)  # or a small graph would fit into memory that is free already
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before, start = resident_megabytes(), time.perf_counter()
    compile_graph(module, inputs)
    seconds = time.perf_counter() - start
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    return seconds, int(peak.split()[1]) / 2**10 - before


def show_depth() -> None:
    for is_training, layers in [(False, 100), (False, 1_000), (False, 10_000), (True, 100), (True, 1_000)]:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            seconds, megabytes = pool.apply(measure_depth, [layers, is_training])
        kind = "training" if is_training else "inference"
        print(f"{kind:9} {10 * layers:7} nodes: {seconds:6.2f} s, {megabytes:6.1f} MB")


def show_kernels() -> None:
    compile_row_sums(range(2, 20))
    before, batch = resident_megabytes(), 100
    for first in range(batch, 15_000 + batch, batch):
        compile_row_sums(range(first, first + batch))
    gc.collect()
    print(f"{ferrite.stats()['kernels_compiled']} kernels built and dropped: {resident_megabytes() - before:+.1f} MB")


if __name__ == "__main__":
    {"depth": show_depth, "kernels": show_kernels}[sys.argv[1]]()
