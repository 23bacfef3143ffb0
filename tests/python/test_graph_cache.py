"""The cache of whole graphs: each part of its key, its guards, and what bypasses it."""

import contextlib
import subprocess
import sys
from unittest import mock

import pytest
import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.checkpoint import checkpoint

from comparison import assert_matches_eager, compiled, counting
from ferrite import _graph_key


def outcome(function, *inputs, **settings):
    """As in a new process."""
    torch.compiler.reset()
    added = assert_matches_eager(function, *inputs, optimized=compiled(function, **settings))
    (name,) = (name for name in ("hits", "misses", "bypasses") if getattr(added, f"cache_{name}"))
    assert (added.captured_fast + added.captured_aot == 0) == (name == "hits")
    return name


def branches(second):
    return lambda x: torch.cond(x.sum() > 1e9, lambda x: x + 1, second, [x])


def with_constant(last):
    return lambda x: x * torch.tensor([1.5, float("inf"), -0.0, last], device=x.device, dtype=torch.bfloat16)


GRAPHS = {
    "operator": (lambda x: x.sin(), lambda x: x.cos()),
    "operands": (lambda x: x.exp() - x, lambda x: x - x.exp()),
    "number": (lambda x: x * 2, lambda x: x * 3),
    "type of a number": (lambda x: x.long() + 1, lambda x: x.long() + 1.0),
    "keyword": (F.gelu, lambda x: F.gelu(x, approximate="tanh")),
    "slice": (lambda x: x[1:3] * 2, lambda x: x[2:4] * 2),
    "constant": (with_constant(4), with_constant(5)),
    "branch": (branches(lambda x: x * 2), branches(lambda x: x * 3)),
    "checkpoint": [lambda x, f=f: checkpoint(f, x, use_reentrant=False) for f in (torch.sin, torch.cos)],
    "transform": (torch.vmap(torch.sin), torch.vmap(torch.cos)),
}


@pytest.mark.parametrize("grad", [False, True])
@pytest.mark.parametrize("functions", GRAPHS.values(), ids=GRAPHS)
def test_the_key_covers_the_graph(functions, grad, device):
    x = torch.randn(4, 4, device=device, requires_grad=grad)
    assert [outcome(f, x) for f in functions * 2] == ["misses", "misses", "hits", "hits"]


INPUTS = {
    "sizes": lambda x: x[:3],
    "strides": lambda x: x.t(),
    "dtype": lambda x: x.double(),
    "gradient": lambda x: x.clone().requires_grad_(),
}


@pytest.mark.parametrize("change", INPUTS.values(), ids=INPUTS)
def test_the_key_covers_the_inputs(change):
    x = torch.randn(4, 4)
    assert [outcome(lambda x: x.exp() + 1, y) for y in (x, change(x), x + 1)] == ["misses", "misses", "hits"]


def test_the_key_covers_aliasing():
    def function(a, b):
        a.add_(1)
        return a + b

    for shares, expected in ((False, "misses"), (True, "bypasses"), (False, "hits")):
        torch.compiler.reset()
        a = torch.ones(4)
        with counting() as added:
            result = compiled(function)(a, a[:] if shares else a.clone())
        assert (result.tolist(), getattr(added, f"cache_{expected}")) == ([3 + shares] * 4, 1)


@contextlib.contextmanager
def setting(setter, value, usual):
    setter(value)
    try:
        yield
    finally:
        setter(usual)


def set_precision(name):
    torch.backends.cuda.matmul.fp32_precision = name


MODES = {
    "gradient": torch.no_grad,
    "inference": torch.inference_mode,
    "autocast": lambda: torch.autocast("cpu"),
    "attention": lambda: sdpa_kernel(SDPBackend.MATH),
    "determinism": lambda: setting(torch.use_deterministic_algorithms, True, False),
    "default dtype": lambda: setting(torch.set_default_dtype, torch.float64, torch.float32),
    "matmul precision": lambda: setting(set_precision, "tf32", "none"),
    "target": lambda: mock.patch.object(_graph_key, "TARGETS", mock.Mock(describe=lambda _: "another")),
    "build": lambda: mock.patch.object(_graph_key, "_builds", return_value="another"),
}


@pytest.mark.parametrize("mode", MODES.values(), ids=MODES)
def test_the_key_covers_global_modes_the_target_and_the_builds(mode):
    def function(x):
        return F.scaled_dot_product_attention(x, x, x) + torch.ones(())

    x, hits = torch.randn(1, 2, 4, 8, requires_grad=True), []
    for context in (contextlib.nullcontext, mode) * 2:
        torch.compiler.reset()
        with context(), counting() as added:
            got, expected = compiled(function)(x), function(x)
        torch.testing.assert_close(got, expected)
        assert got.requires_grad == expected.requires_grad
        hits.append(added.cache_hits)
    assert hits == [0, 0, 1, 1]


def test_the_key_covers_the_options():
    outcomes = [outcome(torch.sin, torch.ones(3), options={"eager_rng": value}) for value in (False, True, False)]
    assert outcomes == ["misses", "misses", "hits"]


@pytest.mark.usefixtures("route")
def test_guards_are_stored_and_reinstated():
    def if_even(x):
        return x.sin() if x.shape[0] % 2 == 0 else None

    def counts(function, *lengths):
        torch.compiler.reset()
        optimized = compiled(function, dynamic=True)
        with counting() as added:
            for length in lengths:
                assert_matches_eager(function, torch.randn(length, requires_grad=True), optimized=optimized)
        return added.cache_hits, added.cache_misses

    assert counts(if_even, 4, 6) == (0, 1)
    # The same graph, whose entry brings the guard with it.
    assert counts(lambda x: x.sin(), 8, 10, 5) == (1, 1)
    assert counts(lambda x: x.sin(), 7, 9) == (1, 0)


def test_tensors_that_the_graph_holds_are_read_afresh():
    hits = []
    for start in (1.0, 2.0):
        torch.compiler.reset()
        ours, eager = (torch.nn.Parameter(torch.full((3,), start)) for _ in range(2))
        ours.grad = eager.grad = torch.ones(3)
        with counting() as added:
            torch.compile(torch.optim.SGD([ours], lr=0.5).step, backend="ferrite")()
        torch.optim.SGD([eager], lr=0.5).step()
        assert torch.equal(ours, eager)
        hits.append(added.cache_hits)
    assert hits == [0, 1]


def test_moved_code_hits_and_errors_name_its_new_line():
    def here(x, at):
        return x[at] + 1

    def there(x, at):
        return x[at] + 1  # moved

    assert outcome(here, torch.ones(3), torch.tensor([1])) == "misses"
    with counting() as added, pytest.raises(IndexError, match="# moved"):
        compiled(there)(torch.ones(3), torch.tensor([5]))
    assert added.cache_hits == 1


@torch.library.custom_op("graph_cache::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor:
    return x * 2


twice.register_fake(torch.empty_like)


@torch.compiler.allow_in_graph
def opaque(x):
    return x * 2


@pytest.mark.parametrize(("function", "name"), [(twice, "graph_cache.twice"), (opaque, "opaque")])
def test_what_the_key_cannot_describe_bypasses_it_and_the_log_says_why(function, name, log):
    assert [outcome(lambda x: function(x) + 1, torch.ones(3)) for _ in range(2)] == ["bypasses"] * 2
    assert any("bypasses the cache" in line and name in line for line in log)


def test_a_function_that_the_user_replaces_inside_pytorch_bypasses_it(monkeypatch):
    attention, usual, x = torch.nn.MultiheadAttention(8, 2), F.scaled_dot_product_attention, torch.randn(3, 1, 8)

    def result(wrap):
        torch.compiler.reset()
        return wrap(lambda x: attention(x, x, x, need_weights=False)[0])(x)

    with counting() as added:
        result(compiled)
        monkeypatch.setattr(F, "scaled_dot_product_attention", lambda *args, **kwargs: usual(*args, **kwargs) * 3)
        torch.testing.assert_close(result(compiled), result(lambda function: function))
    assert (added.cache_misses, added.cache_bypasses) == (1, 1)


def test_processes_race_on_one_folder_and_the_next_builds_nothing():
    script = """
import os, torch, torch._dynamo, ferrite
def run():
    x = torch.linspace(0, 1, 50, requires_grad=True)
    gradient = torch.autograd.grad(torch.compile(lambda x: x.sin().sum(), backend="ferrite")(x), x)
    torch.testing.assert_close(gradient[0], x.cos())
    return ferrite.stats()
for _ in range(8):
    if os.fork() == 0:
        run()
        os._exit(0)
assert [os.wait()[1] for _ in range(8)] == [0] * 8
stats = run()
print(stats["cache_hits"], stats["kernels_compiled"])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["1", "0"]
