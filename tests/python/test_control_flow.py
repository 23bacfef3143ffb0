"""Higher-order operators."""

import pytest
import torch
import torch.nn.functional as F
from torch._higher_order_ops import associative_scan, scan, while_loop
from torch._higher_order_ops import map as map_rows
from torch._higher_order_ops.out_dtype import out_dtype

from comparison import aliases, assert_matches_eager, compiled, observe


def leaf(*shape, device, grad=True):
    return torch.randn(shape, device=device, requires_grad=grad)


def assert_matches_without_python(function, reference, *calls, dynamic=False):
    """`reference` is the same with Python's own control flow."""
    optimized = compiled(function, dynamic=dynamic)
    graphs = []
    for inputs in calls:
        added = assert_matches_eager(reference, *inputs, optimized=optimized)
        assert {name for name in added.externs if name.startswith("python:")} == set()
        graphs.append(added.graphs)
    assert not any(graphs[1:])


@pytest.mark.parametrize("grad", [False, True])
def test_cond_nests(grad, device):
    def inner(x, w):
        return torch.cond(x.mean() > 0, lambda: torch.sin(x @ w), lambda: x * 2)

    def function(flag, x, w):
        return torch.cond(flag, inner, lambda x, _: x.exp(), (x, w)) + 1

    def reference(flag, x, w):
        return (((x @ w).sin() if x.mean() > 0 else x * 2) if flag else x.exp()) + 1

    calls = [
        (
            torch.tensor(flag, device=device),
            (torch.rand(3, 4, device=device) * sign).requires_grad_(grad),
            torch.eye(4, device=device),
        )
        for flag, sign in ((True, 1), (True, -1), (False, 1))
    ]
    assert_matches_without_python(function, reference, *calls)


@pytest.mark.parametrize("grad", [False, True])
def test_while_loop(grad, device):
    def step(i, x, w):
        return i + 1, (x @ w).tanh()

    def function(limit, x, w):
        return while_loop(lambda i, _: i < limit, lambda i, x: step(i, x, w), (torch.zeros_like(limit), x))[1] * 2

    def reference(limit, x, w):
        for i in range(limit):
            _, x = step(i, x, w)
        return x * 2

    # PyTorch's gradient of a loop that never runs is that of one round.
    calls = [
        (torch.tensor(n, device=device), leaf(3, 4, device=device, grad=grad), leaf(4, 4, device=device, grad=grad))
        for n in ((3, 1, 5) if grad else (3, 0, 1))
    ]
    assert_matches_without_python(function, reference, *calls)


def test_while_loop_that_never_runs_gives_copies(device):
    def function(x):
        return while_loop(lambda x: x.sum() > 100, lambda x: (x - 1,), (x,))

    assert aliases(observe(compiled(function), [torch.ones(3, device=device)])) == []


def test_while_loop_carries_an_integer(device):
    def function(x):
        return while_loop(lambda i, x: (i // 2 < x.shape[0]) & (i != 9), lambda i, x: (i + 1, x * 2 + i % 3), (0, x))[1]

    assert_matches_without_python(function, function, *([torch.ones(n, device=device)] for n in (4, 7)), dynamic=True)


def test_ctrl_c_ends_a_loop(press_ctrl_c_soon, device):
    function = compiled(lambda x: while_loop(lambda x: x.sum() > 0, lambda x: (x.abs(),), (x,)))
    function(torch.zeros(3, device=device))
    press_ctrl_c_soon()
    with pytest.raises(KeyboardInterrupt):
        function(torch.ones(3, device=device))


def test_while_loop_trains_without_fullgraph(device):
    def function(x):
        return while_loop(lambda i, _: i < 3, lambda i, x: (i + 1, x.sin()), (torch.tensor(0), x))[1]

    optimized = compiled(function, fullgraph=False)
    assert assert_matches_eager(lambda x: x.sin().sin().sin(), leaf(4, device=device), optimized=optimized).graphs == 2


@pytest.mark.skipif(torch.__version__ < "2.16", reason="older versions refuse writes in regions")
@torch.no_grad()
def test_regions_write_to_their_operands(device):
    def function(flag, x, total):
        before = total * 2
        y = torch.cond(flag, lambda x, total: x + total.add_(1), lambda x, total: x - total, (x, total))
        _, y = while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, y + total.mul_(2)), (torch.tensor(0), y))
        return y + before + total

    def reference(flag, x, total):
        before = total * 2
        y = x + total.add_(1) if flag else x - total
        for _ in range(3):
            y = y + total.mul_(2)
        return y + before + total

    calls = [(torch.tensor(flag), *torch.randn(2, 5, device=device).clone()) for flag in (True, False)]
    assert_matches_without_python(function, reference, *([x.clone() for x in call] for call in calls))


def cell(state, x, w):
    state = (state @ w + x).tanh()
    return state, (state * 2, state.sum())


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("grad", [False, True])
@pytest.mark.parametrize("reverse", [False, True])
def test_scan(reverse, grad, dynamic, device):
    def function(state, xs, w):
        last, rows = scan(lambda state, x: cell(state, x, w), state, xs.transpose(0, 1), reverse=reverse)
        return last, [row + 1 for row in rows]

    def reference(state, xs, w):
        rows = []
        for x in (xs.flip(1) if reverse else xs).unbind(1):
            state, row = cell(state, x, w)
            rows.append(row)
        return state, [torch.stack(each[::-1] if reverse else each) + 1 for each in zip(*rows, strict=True)]

    calls = [
        [leaf(*shape, device=device, grad=grad) for shape in ((3, 5), (3, steps, 5), (5, 5))]
        for steps in ((7, 11) if dynamic else (7,))
    ]
    assert_matches_without_python(function, reference, *calls, dynamic=dynamic)


def test_scan_draws_new_numbers_in_each_round(device):
    def function(xs):
        return scan(lambda total, x: (total + 1, F.dropout(x)), xs.new_zeros(()), xs)[1]

    rows = compiled(function)(torch.ones(8, 200, device=device))
    assert len(rows.unique(dim=0)) == 8


@pytest.mark.parametrize("grad", [False, True])
def test_map_holds_a_cond(grad, device):
    def function(rows, w):
        return map_rows(lambda x, w: torch.cond(x.sum() > 0, lambda: F.relu(x @ w), lambda: x * w[0]), rows, w)

    def reference(rows, w):
        return torch.stack([(x @ w).relu() if x.sum() > 0 else x * w[0] for x in rows])

    inputs = leaf(6, 4, device=device, grad=grad), leaf(4, 4, device=device, grad=grad)
    assert_matches_without_python(function, reference, inputs)


def skip_where_pointwise_is_refused(device):
    if device == "cpu" and torch.__version__ < "2.12":
        pytest.skip("PyTorch refuses it")


def test_associative_scan_rounds_as_a_tree_at_any_length(device):
    skip_where_pointwise_is_refused(device)
    calls = [[torch.ones(n, 3, dtype=torch.bfloat16, device=device)] for n in (1024, 5, 64)]
    for dynamic, chosen in ((True, calls), (False, [[calls[0][0][:1]]])):
        assert_matches_without_python(
            lambda x: associative_scan(lambda a, b: a + b, x, 0),
            lambda x: x.double().cumsum(0).to(x),
            *chosen,
            dynamic=dynamic,
        )


@pytest.mark.parametrize("grad", [False, True])
@pytest.mark.parametrize("mode", ["pointwise", "generic"])
def test_associative_scan(mode, grad, device):
    if mode == "pointwise":
        skip_where_pointwise_is_refused(device)
        if grad and torch.__version__ < "2.12":
            pytest.skip("PyTorch's own gradient leaves out how one tensor depends on another")

    def combine(first, second):
        return first[0] * second[0], first[1] * second[0] + second[1]

    def function(gates, xs):
        return associative_scan(combine, (gates.sigmoid(), xs), 0, combine_mode=mode)[1].contiguous()

    def reference(gates, xs):
        rows = [xs[0]]
        for gate, x in zip(gates[1:], xs[1:], strict=True):
            rows.append(rows[-1] * gate.sigmoid() + x)
        return torch.stack(rows)

    assert_matches_without_python(function, reference, [leaf(9, 5, device=device, grad=grad) for _ in range(2)])


def test_associative_scan_of_one_tensor_has_a_gradient(device):
    skip_where_pointwise_is_refused(device)
    assert_matches_without_python(
        lambda x: associative_scan(lambda a, b: a * b, x.exp(), 0).contiguous(),
        lambda x: x.exp().cumprod(0),
        [leaf(9, 5, device=device, grad=True)],
    )


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("grad", [False, True])
def test_nested_compile_region(grad, dynamic, device):
    @torch.compiler.nested_compile_region
    def layer(x, w):
        return F.layer_norm(x @ w, w.shape[1:]).sin() + x

    def function(x, first, second):
        return layer(layer(x, first), second).sum(0)

    inputs = [leaf(*shape, device=device, grad=grad) for shape in ((7, 6), (6, 6), (6, 6))]
    assert_matches_without_python(function, function, inputs, dynamic=dynamic)


def test_other_operators_run_in_pytorch():
    def product(a, b):
        return out_dtype(torch.ops.aten.mm.default, torch.int32, a, b) + 1

    added = assert_matches_eager(product, *torch.randint(-99, 99, (2, 4, 4), dtype=torch.int8))
    assert added.externs == {"python:out_dtype"}

    def rotate(xs):
        return scan(lambda turn, x: (turn * x, turn + x), xs[0].clone(), xs)[1]

    xs = torch.randn(4, 3, dtype=torch.complex64)
    torch.testing.assert_close(compiled(rotate)(xs), rotate(xs))
