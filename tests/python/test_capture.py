"""The fast capture route, and the calls and autograd nodes in C++ that both routes end in."""

import contextlib
import gc
import math
import subprocess
import sys
import weakref

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch._dynamo import compiled_autograd
from torch.utils.checkpoint import checkpoint

from comparison import aliases, assert_matches_eager, compiled, counting, observe
from ferrite import _allow_list


def leaf(*shape, device="cpu"):
    return torch.randn(shape, device=device, requires_grad=True)


def write_to_input(x, w):
    with torch.no_grad():
        x[1].mul_(2)
    return x @ w


def under_autocast(x, w):
    with torch.autocast(x.device.type, torch.bfloat16):
        return (x @ w).float()


def write_through_view(x, w):
    y = x @ w
    y[:, 1:3].sin_()
    return y


FAST = {
    "write to an input": write_to_input,
    "write through a view": write_through_view,
    "autocast": under_autocast,
    "checkpoint": lambda x, w: checkpoint(lambda x: (x @ w).tanh() @ w, x, use_reentrant=False),
    "constants": lambda x, w: x[[2, 0]] @ w + torch.tensor([1.0, 2, 3, 4], device=x.device),
    "attention": lambda x, w: F.scaled_dot_product_attention(*(t[None, None] for t in (x, w, w)), scale=0.5),
    "pooling in channels-last order": lambda x, w: F.adaptive_avg_pool2d(
        (x * w[0]).exp().expand(2, 3, -1, -1).contiguous(memory_format=torch.channels_last), 1
    ),
    "rounded sizes": lambda x, w: (x @ w).repeat(math.ceil(x.shape[0] / 4), math.floor(x.shape[0] / 2)),
    "sizes as numbers": lambda x, w: (x @ w).flatten()[: x.shape[0]] * x.shape[0],
}


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("function", FAST.values(), ids=FAST)
def test_common_graphs_take_the_fast_route(function, dynamic, device):
    inputs = leaf(5, 4, device=device), leaf(4, 4, device=device)
    added = assert_matches_eager(function, *inputs, optimized=compiled(function, dynamic=dynamic))
    assert (added.captured_fast, added.captured_aot) == (1, 0)


def test_batch_norm_updates_its_buffers_on_the_fast_route(device):
    ours, eager = (nn.BatchNorm2d(3, device=device) for _ in range(2))
    x = leaf(4, 3, 5, 5, device=device)
    with counting() as added:
        torch.testing.assert_close(observe(compiled(ours), [x]), observe(eager, [x]))
    torch.testing.assert_close(ours.state_dict(), eager.state_dict())
    assert added.captured_fast == 1


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_symbolic_floats_take_the_fast_route_and_may_change(dtype, device):
    def function(x, eps, scale, slope=0.25):
        y = scale - F.leaky_relu(F.layer_norm(x, x.shape[1:], eps=eps), slope) * scale
        y /= scale
        return y

    optimized, x = compiled(function, dynamic=True), leaf(5, 4, device=device).detach().to(dtype).requires_grad_()
    with counting() as added:
        for eps, scale in ((0.1, 0.3), (0.1, 1.7), (0.2, 1.7)):
            assert_matches_eager(function, x, eps, scale, optimized=optimized)
    assert (added.captured_fast, added.captured_aot, added.cache_bypasses) == (2, 0, 0)


GENERAL = {
    "aten.nonzero": lambda x: x.nonzero().sum() + x,
    "aten._fft": lambda x: torch.fft.rfft(x).abs(),
    "as_strided": lambda x: x.as_strided([3], [2], 1) + 1,
    "cond": lambda x: torch.cond(x.sum() > 0, torch.sin, torch.cos, [x]),
}


@pytest.mark.parametrize(("reason", "function"), GENERAL.items(), ids=GENERAL)
def test_the_rest_goes_to_aot_autograd_and_the_log_says_why(reason, function, log):
    added = assert_matches_eager(function, torch.randn(4, 4))
    assert (added.captured_fast, added.captured_aot) == (0, 1)
    assert any("AOTAutograd" in line and reason in line for line in log)


def test_a_refusal_inside_modes_leaves_them_as_they_were():
    def function(x):
        with torch.no_grad(), torch.autocast("cpu"), nn.attention.sdpa_kernel(nn.attention.SDPBackend.MATH):
            return torch.fft.rfft(x).abs()

    assert assert_matches_eager(function, leaf(4, 4)).captured_aot == 1
    assert torch.is_grad_enabled()
    assert torch.backends.cuda.flash_sdp_enabled()
    assert not torch.is_autocast_enabled("cpu")
    assert (torch.autocast_increment_nesting(), torch.autocast_decrement_nesting()) == (1, 0)


def test_the_listed_operators_exist():
    for name in _allow_list._LEFT_TO_PYTORCH.split():
        packet, _, overload = name.partition(".")
        assert not getattr(getattr(torch.ops.aten, packet), overload or "default")._schema.is_mutable


ALIASES = {
    "views of an input": lambda x, w: (x[1], x.t(), x * w),
    "views of one result": lambda x, w: (*(x * w).split(2), (y := x + w)[0], y.t()),
    "a result and its view": lambda x, w: (y := x * w, y[1:]),
    "a result and its detached alias": lambda x, w: (y := x * w, y.detach(), x.detach()[0]),
    "a view of a written input": lambda x, w: (w.add_(1)[2], x * w),
}


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("function", ALIASES.values(), ids=ALIASES)
def test_outputs_alias_as_in_eager(function, dynamic, device):
    inputs = [leaf(4, 4, device=device), torch.randn(4, 4, device=device)]
    got, eager = observe(compiled(function, dynamic=dynamic), inputs), observe(function, inputs)
    torch.testing.assert_close(got, eager)
    assert aliases(got) == aliases(eager)
    assert [x.requires_grad for x in got[0]] == [x.requires_grad for x in eager[0]]


@pytest.mark.parametrize("function", [lambda x, _: (x, x[1]), lambda _, w: (y := w.exp() * 2, y[1])])
def test_a_later_write_through_a_returned_view_reaches_the_gradient(function):
    def gradient(run):
        w = torch.ones(3, 2, requires_grad=True)
        base, view = run(torch.zeros(3, 2), w)
        view.add_(w[0] * 5)
        return torch.autograd.grad(base.sum(), w)

    torch.testing.assert_close(gradient(compiled(function)), gradient(function))


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("traces_backward", [False, True])
def test_what_reaches_only_unused_outputs_gets_no_gradient(traces_backward, device):
    function = compiled(lambda x, a, b: ((x * a).sin(), (x * b).cos()))
    trace = torch.compile(backend="ferrite", fullgraph=True)
    for rows in (3, 4, 5):
        x, a, b = leaf(rows, 2, device=device), leaf(2, device=device), leaf(2, device=device)
        loss = function(x, a, b)[0].sum()
        with compiled_autograd._enable(trace) if traces_backward else contextlib.nullcontext():
            loss.backward()
        assert b.grad is None
        torch.testing.assert_close([x.grad, a.grad], [*torch.autograd.grad((x * a).sin().sum(), [x, a])])


@pytest.mark.usefixtures("route")
def test_unused_outputs_put_no_nan_into_gradients(device):
    def function(x, *others):
        first, second = x.chunk(2)
        return first * 2, second.sqrt(), x.log(), *(other * 3 for other in others)

    inputs = [torch.zeros(4, device=device, requires_grad=True) for _ in range(70)]
    optimized = compiled(function)
    for used in ([0], [0, 68], [1], [0, 1, 2]):
        losses = (sum(outputs[k].sum() for k in used) for outputs in (optimized(*inputs), function(*inputs)))
        got, expected = (torch.autograd.grad(loss, inputs, allow_unused=True) for loss in losses)
        torch.testing.assert_close(got, expected, equal_nan=True)


@torch.compiler.allow_in_graph
def opaque_product(a, b):
    return a * b


SHARING = {
    "a view": lambda p, q, x: (p + q.unsqueeze(0)) * x,
    "the given gradient": lambda p, q, _: p + q.unsqueeze(0),
    "through AOTAutograd's wrappers": lambda p, q, x: opaque_product(p + q[None], x),
}


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("function", SHARING.values(), ids=SHARING)
def test_accumulated_gradients_share_no_memory(function):
    def accumulated(run):
        p, q = torch.ones(1, 3, requires_grad=True), torch.ones(3, requires_grad=True)
        for _ in range(3):
            (run(p, q, torch.arange(3.0)) * 2).sum().backward()
        return p.grad, q.grad

    torch.testing.assert_close(accumulated(compiled(function)), accumulated(function))


def test_views_keep_their_history_when_the_caller_wants_no_gradients():
    @torch.enable_grad()
    def function(x):
        return (x * 2).chunk(2)

    x = leaf(4)
    with torch.no_grad():
        halves = compiled(function)(x)
    assert torch.autograd.grad(halves[0].sum() + 3 * halves[1].sum(), x)[0].tolist() == [2, 2, 6, 6]


def test_a_write_through_a_returned_window_reaches_the_gradient():
    def gradient(run):
        x = torch.ones(5, requires_grad=True)
        windows = run(x)
        windows[0].mul_(3)
        return torch.autograd.grad(windows.sum(), x)

    def function(x):
        return (x * 2).unfold(0, 3, 1)

    torch.testing.assert_close(gradient(compiled(function)), gradient(function))


def test_a_piece_of_a_written_input_is_its_view():
    x = leaf(3, 2) * 1
    assert compiled(lambda x: x.mul_(2).split(1)[-1])(x).data_ptr() == x[-1].data_ptr()


def test_a_sparse_gradient_is_taken():
    w, ids = leaf(5, 2), torch.tensor([1, 3])
    (got,) = torch.autograd.grad(F.embedding(ids, compiled(torch.sin)(w), sparse=True).sum(), w)
    torch.testing.assert_close(got, torch.autograd.grad(w.sin()[ids].sum(), w)[0])


def test_symbolic_sizes_outlast_a_graph_break():
    def function(x):
        y = x.sin()
        torch._dynamo.graph_break()
        return y.cos()

    optimized, x = compiled(function, fullgraph=False), torch.ones(5)
    torch._dynamo.mark_dynamic(x, 0)
    with counting() as added:
        optimized(x)
        optimized(torch.ones(7))
    assert added.graphs == 2


@pytest.mark.usefixtures("route")
def test_no_python_runs_inside_a_call_or_its_backward_pass():
    function, x = compiled(lambda x: x.sin() * x), leaf(5)
    function(x).sum().backward()
    files = set()
    sys.setprofile(lambda frame, *_: files.add(frame.f_code.co_filename))
    try:
        y = function(x)
        y.sum().backward()
    finally:
        sys.setprofile(None)
    assert y.grad_fn.name() == "FerriteBackward"
    assert [file for file in files if "runtime_wrappers" in file or "/ferrite/_" in file] == []


def test_a_dropped_function_is_freed():
    made = []

    def backend(graph, inputs):
        function = torch._dynamo.lookup_backend("ferrite")(graph, inputs)
        made.append(weakref.ref(function))
        return function

    torch.compile(lambda x: x.sin() * x, backend=backend)(leaf(5)).sum().backward()
    torch.compiler.reset()
    gc.collect()
    assert [function() for function in made] == [None]


def test_the_fast_route_imports_neither_aot_autograd_nor_inductor():
    script = """
import sys, torch
model, x = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.LayerNorm(4)), torch.ones(2, 4)
torch.compile(model, backend="eager")(x).sum().backward()
before = set(sys.modules)
torch.compile(model, backend="ferrite")(x).sum().backward()
print([name for name in set(sys.modules) - before if "aot" in name or "inductor" in name])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
