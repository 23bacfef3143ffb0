"""The general route: AOTAutograd captures ATen graphs."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from torch._dynamo.backends.common import aot_autograd
from torch._functorch._aot_autograd.descriptors import PlainAOTInput
from torch._inductor import config as inductor_config
from torch.fx import GraphModule

from ferrite._aot_functions import mending_autograd_functions
from ferrite._captured import Argument, Captured
from ferrite._compiler import compile_boxed, lowering_options, stage
from ferrite._control_flow import counting_rounds
from ferrite._importer import Importer
from ferrite._layouts import layout_kernels
from ferrite._options import Options
from ferrite._partition import partition
from ferrite._passes import find_sole_pass
from ferrite._python_kernels import replaced
from ferrite._resizing import resizing_kernels
from ferrite._unique import UNIQUE_KERNELS
from ferrite._unwrapped import capture_unwrapped
from ferrite._written_inputs import guard_written_inputs


class _Done(Exception):  # noqa: N818 - no error: it leaves AOTAutograd early
    def __init__(self, captured: Captured) -> None:
        self.captured = captured


def capture_with_aot(
    graph: GraphModule, example_inputs: Sequence[Any], options: Options, arguments: Sequence[Argument] | None
) -> Captured | Callable[..., Any]:
    """Returns the compiled function if it needs AOTAutograd's wrappers at run time, as it may without `arguments`."""

    def unless_unwrapped(go_on: Callable[..., Any]) -> Callable[..., Any]:
        def take(traced: GraphModule, *args: Any, **kwargs: Any) -> Any:
            if arguments is not None and (captured := capture_unwrapped(graph, arguments, traced)) is not None:
                raise _Done(captured)
            return go_on(traced, *args, **kwargs)

        return take

    capture = aot_autograd(
        inference_compiler=unless_unwrapped(functools.partial(_compile, "inference", options)),
        fw_compiler=functools.partial(_compile, "forward", options),
        bw_compiler=functools.partial(_compile, "backward", options),
        partition_fn=unless_unwrapped(functools.partial(partition, options)),
        decompositions={},
        keep_inference_input_mutations=True,
    )
    try:
        with (
            mending_autograd_functions(),
            counting_rounds(graph),
            # Else tracing drops a random operator whose result is unused, and all later numbers differ from eager's.
            inductor_config.patch(fallback_random=options.eager_rng),
            replaced("py_kernels", resizing_kernels()),
            replaced("python_key_table", {**layout_kernels(), **UNIQUE_KERNELS}),
        ):
            compiled = capture(graph, example_inputs)
    except _Done as done:
        return done.captured
    return guard_written_inputs(compiled, graph, example_inputs)


def _compile(kind: str, options: Options, module: GraphModule, _example_inputs: Sequence[Any]) -> Any:
    if (sole := find_sole_pass(module)) is not None:
        return sole.compiled
    importer = Importer(module)
    with stage("import"):
        importer.run()
    weights = [*map(PlainAOTInput, options.frozen)] if kind == "inference" else []
    inputs = module.graph.find_nodes(op="placeholder")
    lowering = lowering_options(options, [k for k, node in enumerate(inputs) if node.meta.get("desc") in weights])
    return compile_boxed(kind, importer.graph, importer.constants, importer.symbols.examples, lowering)
