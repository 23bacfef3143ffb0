"""Whole programs: fusion, memory, effects, extern calls and sizes that change."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F

from comparison import assert_matches_eager, compiled, counting, observe


def test_a_chain_of_views_maps_and_reductions_is_one_kernel(device):
    def function(x, bias):
        return F.layer_norm(F.gelu(x.view(4, 16, 96) + bias), [96]).softmax(-1).flatten()

    added = assert_matches_eager(function, torch.randn(64, 96, device=device), torch.randn(96, device=device))
    assert added.kernel_launches == 1


def test_readers_of_one_tensor_share_a_kernel(device):
    added = assert_matches_eager(lambda x: (x.sum(1), x.amax(1), x * 2), torch.randn(200, 64, device=device))
    assert added.kernel_launches == 1


def test_equal_kernels_are_compiled_once(device):
    def function(x, w):
        for layer in range(6):
            x = (x @ w * (0.1 + layer)).tanh()
        return x

    added = assert_matches_eager(
        function, torch.randn(11, 13, device=device) / 9, torch.randn(13, 13, device=device) / 9
    )
    assert (added.kernel_launches, added.kernels_compiled) == (6, 1)


def test_a_kernel_takes_many_arguments(device):
    inputs = [torch.randn(33, device=device) for _ in range(150)]
    assert_matches_eager(lambda *xs: sum(x * (k + 0.5) for k, x in enumerate(xs)), *inputs)


def test_one_graph_serves_all_sizes(device):
    def function(x):
        return (x - x.mean(0)).softmax(1)[1:].reshape(-1) * x.shape[1]

    optimized = compiled(function, dynamic=True)
    with counting() as added:
        for sizes in [(5, 8), (3, 3), (70, 129), (4, 40_000)]:
            assert_matches_eager(function, torch.randn(sizes, device=device), optimized=optimized)
    assert added.graphs == 1


def test_sizes_may_depend_on_data(device):
    def function(x):
        chosen = x[x > 0]
        return chosen.exp() * 2, chosen.sum()

    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        optimized = compiled(function)
        for x in (torch.randn(50, device=device), -torch.ones(50, device=device)):
            assert_matches_eager(function, x, optimized=optimized)


def test_inputs_need_not_be_aligned(device):
    def function(x):
        return (x * 2).softmax(1)

    optimized, flat = compiled(function), torch.randn(1025, device=device)
    for x in (flat[:-1], flat[1:]):
        assert_matches_eager(function, x.view(16, 64), optimized=optimized)


def test_empty_tensors_work(device):
    assert_matches_eager(lambda x: (x * 2, x.sum(0), x.t() @ x), torch.randn(0, 3, device=device, requires_grad=True))


def test_outputs_stay_the_callers(device):
    def function(x):
        y = x * 2
        return y, y.clone(), x.clone()

    optimized, x = compiled(function), torch.randn(40, device=device)
    first = optimized(x)
    optimized(x + 1)
    assert len({t.data_ptr() for t in (*first, x)}) == 4
    torch.testing.assert_close(first, function(x))


def swap(a, b):
    old = a.clone()
    a.copy_(b)
    b.copy_(old)
    return old * 2


def add_own_transpose(a, b):
    a.add_(a.t().clone())
    return b + a


def update_cache(a, b):
    a[(b[0, :1] > 9).long() + 2] = b[1]
    return a @ b


@pytest.mark.parametrize("function", [swap, add_own_transpose, update_cache])
def test_writes_to_inputs_keep_their_order(function, device):
    added = assert_matches_eager(function, *torch.randn(2, 70, 70, device=device))
    assert added.externs <= {"mm"}


def test_written_inputs_may_start_to_overlap(device):
    def function(a, b):
        a.neg_()
        return a - b

    optimized, whole = compiled(function), torch.randn(12, device=device)
    optimized(torch.randn(8, device=device), torch.randn(8, device=device))
    copy = whole.clone()
    assert torch.equal(optimized(whole[:8], whole[4:]), function(copy[:8], copy[4:]))
    assert torch.equal(whole, copy)


def test_backward_notices_that_a_saved_weight_was_written(device):
    x, w = (torch.randn(4, 4, device=device, requires_grad=True) for _ in range(2))
    loss = compiled(lambda x, w: F.linear(x, w).sum())(x, w)
    with torch.no_grad():
        w.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_other_operators_are_extern_calls(device):
    def function(x):
        values, order = (x * 2).sort(1)
        return torch.fft.rfft(values).abs() + 1, order + 1, torch.special.i0(x).cumsum(0)

    assert {"sort", "i0", "_fft_r2c"} <= assert_matches_eager(function, torch.randn(6, 16, device=device)).externs


def test_an_assertion_without_users_still_runs():
    def function(x):
        torch._assert_async(x.sum() > 0, "must be positive")
        return x + 1

    with pytest.raises(RuntimeError, match="must be positive"):
        compiled(function)(-torch.ones(3))


@torch.library.custom_op("ferrite_tests::lengthen", mutates_args=[])
def lengthen(x: torch.Tensor) -> torch.Tensor:
    return x.repeat(2)


lengthen.register_fake(torch.empty_like)


def test_a_wrong_fake_kernel_is_named_as_the_cause():
    with pytest.raises(RuntimeError, match=r"sizes \[3\].*\[6\].*fake kernel"):
        compiled(lambda x: lengthen(x) + 1)(torch.ones(3))


def test_cond_runs_compiled_regions(device):
    def function(x, y):
        return torch.cond(x.sum() > 0, lambda x, y: x.sin() * y, lambda x, y: x - y.exp(), (x, y)) + 1

    optimized = compiled(function)
    for sign in (1, -1):
        x, y = ((sign * torch.rand(4, 9, device=device)).requires_grad_() for _ in range(2))
        assert assert_matches_eager(function, x, y, optimized=optimized).externs == set()


def test_other_higher_order_operators_run_through_python():
    def function(x):
        return torch.while_loop(lambda n, _: n < 3, lambda n, y: (n + 1, y * 2), (torch.tensor(0), x))[1] + 1

    x = torch.randn(5)
    assert torch.equal(compiled(function)(x), x * 8 + 1)


def test_calls_may_overlap_across_threads(device):
    def function(x):
        return ((x @ x).softmax(0) @ x).tanh()

    optimized, inputs = compiled(function), torch.randn(40, 96, 96, device=device)
    expected = [optimized(x) for x in inputs]
    with ThreadPoolExecutor(4) as pool:
        assert all(map(torch.equal, pool.map(optimized, inputs), expected))


def test_results_do_not_depend_on_the_thread_count():
    optimized, x = compiled(lambda x: (x.sum(), x.sum(0), x.softmax(1))), torch.randn(900, 700)
    threads = torch.get_num_threads()
    expected = observe(optimized, [x])
    torch.set_num_threads(threads + 3)
    try:
        torch.testing.assert_close(observe(optimized, [x]), expected, rtol=0, atol=0)
    finally:
        torch.set_num_threads(threads)


def test_kernels_run_on_the_current_stream(gpu):
    optimized, x = compiled(lambda x: x * 2), torch.zeros(1000, device=gpu)
    optimized(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        x.fill_(1)
        assert optimized(x).sum().item() == 2000


def test_a_graph_may_span_devices(gpu):
    def function(x, scale):
        return (x * (scale + 1)).sum(0).cpu().exp()

    assert_matches_eager(function, torch.randn(4, 8, device=gpu), torch.tensor(0.5))
