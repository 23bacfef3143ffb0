"""PyTorch's own samples for each operator, with gradients. `--thorough` takes all of them."""

import re
import zlib
from dataclasses import dataclass, replace

import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree

from comparison import assert_as_accurate, compiled, observe, significant_strides
from ferrite import _fast_capture

pytestmark = pytest.mark.filterwarnings("ignore")

DTYPES = [torch.float32, torch.bfloat16, torch.int64, torch.bool]
# What `wrapper_set_seed` gives an operator that draws random numbers.
SEED = 42
# Samples share a graph, which saves most of PyTorch's time. They are tried apart if that fails.
SAMPLES_IN_A_GRAPH = 24
# These leave results, or parts of them, uninitialised.
UNSPECIFIED = r"empty|aten\._(flash|efficient)_attention_forward"


@dataclass
class Sample:
    name: str
    leaves: list
    structure: object

    @property
    def tensors(self):
        return [leaf for leaf in self.leaves if isinstance(leaf, torch.Tensor)]


def as_function(op, samples):
    @torch.compiler.allow_in_graph
    def call(*tensors):
        given, results = iter(tensors), []
        for sample in samples:
            filled = [next(given) if isinstance(leaf, torch.Tensor) else leaf for leaf in sample.leaves]
            first, args, kwargs = pytree.tree_unflatten(filled, sample.structure)
            results += [y for y in pytree.tree_leaves(op(first, *args, **kwargs)) if isinstance(y, torch.Tensor)]
        return tuple(results)

    return lambda *tensors: call(*tensors)  # noqa: PLW0108


def widened(leaf):
    return torch.float64 if isinstance(leaf, torch.dtype) and leaf.is_floating_point else leaf


def run(op, samples, wrap=lambda function: function, **how):
    torch.manual_seed(SEED)
    if how.get("in_float64"):
        samples = [replace(each, leaves=[*map(widened, each.leaves)]) for each in samples]
    return observe(wrap(as_function(op, samples)), [x for sample in samples for x in sample.tensors], **how)


def runs(op, samples, wrap=lambda function: function):
    try:
        run(op, samples, wrap)
    except Exception:  # noqa: BLE001
        return False
    return True


def divides_by_zero(op, sample):
    """Eager raises on the CPU, and gives an undefined number on CUDA."""
    try:
        run(op, [replace(sample, leaves=pytree.tree_map_only(torch.Tensor, torch.Tensor.cpu, sample.leaves))])
    except Exception as error:  # noqa: BLE001
        return "ZeroDivisionError" in str(error)
    return False


def compare(op, samples, dynamic):
    torch.compiler.reset()
    got = run(op, samples, lambda function: compiled(function, dynamic=dynamic, options={"eager_rng": True}))
    eager = run(op, samples)
    assert [*map(significant_strides, got[0])] == [*map(significant_strides, eager[0])], "strides"
    if re.search(UNSPECIFIED, op.name):
        return
    exact = None
    for k, pair in enumerate(zip(pytree.tree_leaves(got), pytree.tree_leaves(eager), strict=True)):
        try:
            torch.testing.assert_close(*pair, equal_nan=True)
        except AssertionError:
            exact = exact or pytree.tree_leaves(run(op, samples, in_float64=True))
            assert_as_accurate(*pair, exact[k])


def count_agreeing(op, samples, dynamic):
    """Leaves out the samples that PyTorch cannot trace for any back end, and those with no defined result."""
    try:
        compare(op, samples, dynamic)
    except Exception as error:
        if len(samples) == 1:
            torch.compiler.reset()
            if divides_by_zero(op, samples[0]):
                return 0
            if not runs(op, samples, lambda f: torch.compile(f, backend="aot_eager", fullgraph=True, dynamic=dynamic)):
                return 0
            error.add_note(f"{samples[0].name}, {dynamic=}")
            raise
    else:
        return len(samples)
    return sum(count_agreeing(op, [sample], dynamic) for sample in samples)


def pytest_generate_tests(metafunc):
    cases = {f"{op.full_name}-{dtype}".replace("torch.", ""): (op, dtype) for op in op_db for dtype in DTYPES}
    if not metafunc.config.getoption("thorough"):
        cases = {name: case for name, case in cases.items() if zlib.crc32(name.encode()) % 4 == 0}
    metafunc.parametrize(("op", "dtype"), cases.values(), ids=cases)


@pytest.mark.usefixtures("route")
def test_operator_matches_eager(op, dtype, device, request, monkeypatch):
    # The fast route refuses a function that it cannot see into, as the one around the samples is.
    monkeypatch.setattr(_fast_capture, "is_allowed_call", lambda _: True)
    if not op.supports_dtype(dtype, device):
        pytest.skip("eager lacks the dtype")
    has_gradient = op.supports_autograd and dtype in op.supported_backward_dtypes(device)
    samples = [
        Sample(f"sample {k}: {each.summary()}", *pytree.tree_flatten((each.input, each.args, each.kwargs)))
        for k, each in enumerate(op.sample_inputs(device, dtype, requires_grad=has_gradient))
    ]
    samples = [each for each in samples if all(x.layout == torch.strided for x in each.tensors)]
    if most := request.config.getoption("samples") or (None if request.config.getoption("thorough") else 3):
        samples = samples[:: max(1, len(samples) // most)]
    samples = [each for each in samples if runs(op, [each])]
    groups = [samples[k : k + SAMPLES_IN_A_GRAPH] for k in range(0, len(samples), SAMPLES_IN_A_GRAPH)]
    compared = sum(count_agreeing(op, group, dynamic=False) for group in groups)
    if not compared:
        pytest.skip("no sample reaches a back end")
    if dtype == torch.float32:
        compared += count_agreeing(op, [max(samples, key=lambda each: sum(x.numel() for x in each.tensors))], True)
    request.node.user_properties.append(("samples", compared))
