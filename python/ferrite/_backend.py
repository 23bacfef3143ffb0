"""The torch.compile back end: AOTAutograd captures ATen graphs, and the C++ core splits and compiles them."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch._dynamo.backends.common import aot_autograd
from torch._inductor import config as inductor_config
from torch.fx import GraphModule

from ferrite._autograd import has_forward_gradients, mending_autograd_functions
from ferrite._compiler import compile_graph, lowering_options, timing_import
from ferrite._control_flow import counting_rounds
from ferrite._importer import Importer
from ferrite._layouts import layout_kernels
from ferrite._native import bridge
from ferrite._options import Options, read_settings
from ferrite._partition import partition
from ferrite._passes import find_sole_pass
from ferrite._python_kernels import replaced
from ferrite._recompiles import warn_of_scheduled_constants
from ferrite._resizing import resizing_kernels
from ferrite._unique import UNIQUE_KERNELS
from ferrite._written_inputs import guard_written_inputs


def ferrite(
    graph: GraphModule,
    example_inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: Mapping[str, object] | None = None,
    name: str | None = None,  # noqa: ARG001 - torch.compile's label, for profilers
) -> Callable[..., Any]:
    chosen = read_settings(mode, options)
    if has_forward_gradients():
        return graph
    warn_of_scheduled_constants(graph)
    capture = aot_autograd(
        inference_compiler=functools.partial(_compile, "inference", chosen),
        fw_compiler=functools.partial(_compile, "forward", chosen),
        bw_compiler=functools.partial(_compile, "backward", chosen),
        partition_fn=functools.partial(partition, chosen),
        decompositions={},
        keep_inference_input_mutations=True,
    )
    with (
        mending_autograd_functions(),
        counting_rounds(graph),
        # Else tracing drops a random operator whose result is unused, and all later numbers differ from eager's.
        inductor_config.patch(fallback_random=chosen.eager_rng),
        replaced("py_kernels", resizing_kernels()),
        replaced("python_key_table", {**layout_kernels(), **UNIQUE_KERNELS}),
    ):
        compiled = capture(graph, example_inputs)
    return guard_written_inputs(compiled, graph, example_inputs)


# torch.compiler.reset() calls this.
ferrite.reset = bridge.free_cached_memory  # type: ignore[attr-defined]


def _compile(kind: str, options: Options, module: GraphModule, _example_inputs: Sequence[Any]) -> Any:
    if (sole := find_sole_pass(module)) is not None:
        return sole.compiled
    importer = Importer(module)
    with timing_import():
        importer.run()
    lowering = lowering_options(options, is_training=kind != "inference")
    return compile_graph(kind, importer.graph, importer.constants, importer.symbols.examples, lowering)
