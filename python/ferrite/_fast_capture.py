"""The fast route: runs Dynamo's graph, and then autograd, on tensors that have no data, and records the ATen calls."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch._C._dynamo.guards import GlobalStateGuard
from torch._dispatch.python import enable_python_dispatcher
from torch._guards import TracingContext
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg
from torch.nn.attention import _cur_sdpa_kernel_backends, sdpa_kernel

from ferrite._allow_list import is_allowed_call, name_of
from ferrite._captured import Argument, Captured, NeedsEagerError, RefusedError, attribute_of, require_writable
from ferrite._floats import can_stay_tensor
from ferrite._native import bridge
from ferrite._operators import location_of
from ferrite._outputs import Outputs, stand_in_of
from ferrite._python_kernels import replaced
from ferrite._recording import Recording
from ferrite._resizing import resizing_kernels


def capture_fast(graph: GraphModule, arguments: Sequence[Argument]) -> Captured:
    """Raises for a graph that it cannot take, and then leaves no trace but guards."""
    _require_allowed(graph)
    mode: Any = TracingContext.get().fake_mode
    with (
        replaced("py_kernels", resizing_kernels()),
        _keeping_attention_kernels(),
        enable_python_dispatcher(),
        _without_compiled_autograd(),
    ):
        while True:
            equalities = dict(mode.shape_env.replacements)
            captured: Captured = bridge.run_tracing(lambda: _Capture(Recording(mode.shape_env), arguments).run(graph))
            # Else a guard has renamed a size, which the calls before it know by its old name.
            if mode.shape_env.replacements == equalities:
                return captured


def _is_checkpoint(node: Node) -> bool:
    return node.target is torch.ops.higher_order.tag_activation_checkpoint


def _require_allowed(module: GraphModule) -> None:
    if "_checkpoint_context_fn" in module.meta or torch._functorch.config.activation_memory_budget < 1:
        raise RefusedError("it has a policy for what to compute again")
    for node in module.graph.nodes:
        if _is_checkpoint(node):
            _require_allowed(attribute_of(module, node.all_input_nodes[0]))
        elif node.op.startswith("call") and not is_allowed_call(node):
            raise RefusedError(f"it calls {name_of(node.target)}")


@contextlib.contextmanager
def _keeping_attention_kernels() -> Iterator[None]:
    """A refusal may come between a graph's choice of them and its end."""
    order = torch._C._get_sdp_priority_order()
    with sdpa_kernel(_cur_sdpa_kernel_backends()):
        try:
            yield
        except BaseException:
            torch._C._set_sdp_priority_order(order)
            raise


@contextlib.contextmanager
def _without_compiled_autograd() -> Iterator[None]:
    """As PyTorch's own context, whose module imports AOTAutograd."""
    choose: Any = torch._C._dynamo.compiled_autograd.set_autograd_compiler
    usual = choose(None, False)
    try:
        yield
    finally:
        choose(*usual)


class _Capture:
    def __init__(self, recording: Recording, arguments: Sequence[Argument]) -> None:
        self._recording = recording
        self._arguments = arguments
        self._checkpoints = itertools.count(1)
        self._stand_ins = recording.add_inputs([argument.traced for argument in arguments])
        self._inputs = [
            torch._to_functional_tensor(x).requires_grad_(argument.given.requires_grad)
            if isinstance(x, torch.Tensor)
            else x
            for x, argument in zip(self._stand_ins, arguments, strict=True)
        ]
        pairs = zip(arguments, self._inputs, strict=True)
        self._held = {argument.attribute: x for argument, x in pairs if argument.attribute is not None}

    def run(self, graph: GraphModule) -> Captured:
        modes = GlobalStateGuard()
        with self._recorded():
            returned = self._interpret(graph, self._inputs[: len(self._inputs) - len(self._held)], checkpoint=0)
            outputs = Outputs(self._recording, returned, self._inputs, self._stand_ins)
            written = self._new_values()
        if not modes.check():
            reason = f"it changes {modes.reason().strip()}"
            raise (RefusedError if modes.reason().strip() == "grad_mode" else NeedsEagerError)(reason)
        results = self._recording.operands(outputs.results)
        for k, value in written.items():
            self._recording.write_back(self._stand_ins[k], value)
        gradients = self._differentiate([*outputs.differentiable.values()])
        self._recording.graph.outputs = results + self._recording.operands([*gradients.values()])
        interface = bridge.Interface(
            self._recording.graph,
            argument_count=len(self._inputs),
            result_count=len(results),
            outputs=outputs.described,
            written=[*written],
            versioned=[k for k in written if self._inputs[k]._version],
            differentiable=[*outputs.differentiable],
            with_gradient=[*gradients],
        )
        return Captured(self._recording.graph, self._recording.constants, self._recording.symbols.examples, interface)

    @contextlib.contextmanager
    def _recorded(self) -> Iterator[None]:
        torch._C._push_on_torch_dispatch_stack(self._recording)
        torch._enable_functionalization(reapply_views=True)
        try:
            yield
        finally:
            torch._disable_functionalization()
            torch._C._pop_torch_dispatch_stack(None)

    def _interpret(self, module: GraphModule, inputs: Sequence[Any], checkpoint: int) -> Any:
        values: dict[Node, Any] = dict(zip(module.graph.find_nodes(op="placeholder"), inputs, strict=True))
        for node in module.graph.nodes:
            if node.op == "placeholder":
                continue
            args: Any = map_arg(node.args, values.__getitem__)
            if node.op == "output":
                return args[0]
            self._recording.move_to(location_of(node), checkpoint)
            kwargs = map_arg(node.kwargs, values.__getitem__)
            if node.op == "get_attr":
                value = attribute_of(module, node)
                values[node] = self._held[node.target] if isinstance(value, torch.Tensor) and not checkpoint else value
            elif can_stay_tensor(node):
                values[node] = args[0]
            elif node.op == "call_method":
                values[node] = getattr(args[0], node.target)(*args[1:], **kwargs)
            elif _is_checkpoint(node):
                values[node] = self._interpret(args[0], args[1:], checkpoint or next(self._checkpoints))
            else:
                values[node] = node.target(*args, **kwargs)
        return ()

    def _new_values(self) -> dict[int, torch.Tensor]:
        """Returns the new value of each input that has one."""
        written = {}
        for k, (x, argument) in enumerate(zip(self._inputs, self._arguments, strict=True)):
            if not isinstance(x, torch.Tensor):
                continue
            has_new_history = x.grad_fn is not None or x.requires_grad != argument.given.requires_grad
            has_new_memory = torch._functionalize_has_metadata_mutation(x) or torch._functionalize_was_storage_changed(
                x
            )
            if has_new_history or has_new_memory:
                raise RefusedError("it changes more of an input than its elements")
            if torch._functionalize_has_data_mutation(x):  # type: ignore[attr-defined]
                written[k] = stand_in_of(x)
        require_writable(self._arguments, [*written])
        return written

    def _differentiate(self, results: Sequence[torch.Tensor]) -> dict[int, torch.Tensor]:
        """Returns the gradient of each input that has one."""
        if not results:
            return {}
        trained = {k: x for k, x in enumerate(self._inputs) if isinstance(x, torch.Tensor) and x.requires_grad}
        given = self._recording.await_gradients([*map(torch._from_functional_tensor, results)])
        with self._recorded(), torch._C._DisableAutocast():
            seeds = [*map(torch._to_functional_tensor, given)]
            found = torch.autograd.grad(results, [*trained.values()], seeds, allow_unused=True)
            return {k: stand_in_of(x) for k, x in zip(trained, found, strict=True) if x is not None}
