"""Operators that PyTorch's database leaves out, and values that it does not try."""

import math

import pytest
import torch
import torch.nn.functional as F
from torch.testing._internal.common_methods_invocations import binary_ufuncs, unary_ufuncs

from comparison import assert_matches_eager, compiled, counting
from ferrite._native import bridge

SPECIAL = [
    0,
    -0.0,
    1,
    -1,
    0.5,
    -0.5,
    2,
    -3,
    1e-30,
    -1e-8,
    20.5,
    -88.75,
    89.25,
    1e9,
    -1e30,
    math.inf,
    -math.inf,
    math.nan,
]
LOWERED = {name.partition("::")[2].partition(".")[0] for name in bridge.lowered_operators()}
ELEMENTWISE = {
    op.full_name: op
    for op in (*unary_ufuncs, *binary_ufuncs)
    if (op.name.removeprefix("nn.functional.").replace(".", "_") in LOWERED or op.name.endswith("logsigmoid"))
    and op.name not in ("fill", "nn.functional.threshold", "clamp")
}


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_special_values_give_eagers_results(name, device):
    op, dtype = ELEMENTWISE[name], torch.float32
    if not op.supports_dtype(dtype, device):
        pytest.skip("eager lacks the dtype")
    values = torch.tensor(SPECIAL, dtype=dtype, device=device)
    inputs = [values] if op in unary_ufuncs else [*torch.cartesian_prod(values, values).t().contiguous()]
    kwargs = op.sample_kwargs(device, dtype, inputs[0])[0] or getattr(op, "kwargs", {})
    kwargs = kwargs or next(iter(op.sample_inputs(device, dtype))).kwargs

    def function(*xs):
        return op.op(*xs, **kwargs)

    torch.testing.assert_close(compiled(function)(*inputs), function(*inputs), equal_nan=True, atol=1e-35, rtol=4e-6)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int32, torch.int64], ids=str)
def test_integer_division_and_shifts_follow_eager(dtype, device):
    def function(a, b):
        c = torch.where(b == 0, 3, b)
        return a // c, a % c, a.fmod(c), a.div(c, rounding_mode="trunc"), a // 7, a % 4, a << b, a >> b, a**3

    limits = torch.iinfo(dtype)
    values = torch.tensor([limits.min + 1, limits.max, -64, -9, -2, -1, 0, 1, 3, 7, 8, 31, 63, 64]).to(device, dtype)
    assert assert_matches_eager(function, *torch.cartesian_prod(values, values).t()).externs == set()


def test_an_integer_division_by_zero_raises_and_names_the_line():
    with pytest.raises(RuntimeError, match=r"(?s)ZeroDivisionError.*a // b"):
        compiled(lambda a, b: a // b + 1)(torch.arange(99), torch.arange(99) - 50)


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2], ids=str)
def test_float8_casts_give_eagers_bits(dtype, device):
    def function(x, codes):
        return (x * 1).to(dtype), x.to(dtype).float(), codes.to(torch.bfloat16)

    halves = torch.arange(-(2**15), 2**15, device=device).short().view(torch.float16).float()
    x = torch.cat([halves, halves * (1 + 2**-20), halves * 2**-12, halves * 64])
    codes = torch.arange(256, device=device).byte().view(dtype)
    with counting() as added:
        got = compiled(function)(x, codes)
    assert added.externs == {"view"}
    for each in zip(got, function(x, codes), strict=True):
        torch.testing.assert_close(*(y.float() for y in each), rtol=0, atol=0, equal_nan=True)


def test_prims_are_fused(device):
    prims = torch.ops.prims

    def function(x, y):
        wide = prims.convert_element_type(y, torch.float32).expand(x.shape)
        total = prims.sum(prims.mul(prims.exp(x), wide), [0])
        count = prims.iota(5, start=2, step=3, dtype=torch.int64, device=x.device, requires_grad=False)
        return total, prims.where(prims.lt(x, wide), prims.rev(x, [1]), prims.div(x, wide)), count, prims.var(x, [1], 1)

    x, y = torch.randn(5, 9, device=device), torch.rand(9, device=device).half() + 1
    with counting() as added:
        torch.testing.assert_close(compiled(function)(x, y), function(x, y))
    assert added.externs == set()


def test_foreach_operators_are_fused(device):
    def function(a, b, c, d):
        xs, ys = [a, b], [c, d]
        return (
            torch._foreach_addcmul(xs, ys, ys, [2, 0.5]),
            torch._foreach_lerp(xs, ys, 0.75),
            torch._foreach_sub(torch._foreach_maximum(xs, 0.1), ys, alpha=3),
            torch._foreach_pow(0.9, torch._foreach_mul(xs, c.sum())),
            torch._foreach_add(torch._foreach_sigmoid(xs), 1),
        )

    inputs = [torch.randn(size, device=device) for size in [(3, 5), (40,)] * 2]
    assert assert_matches_eager(function, *inputs).externs == set()


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact", "bilinear", "bicubic"])
@pytest.mark.parametrize("scale", [1.2, 2, 2.2, 0.7, 3])
@pytest.mark.parametrize("dynamic", [False, True])
def test_resizing_picks_eagers_pixels(mode, scale, dynamic, device):
    function = torch.nn.Upsample(scale_factor=scale, mode=mode)
    optimized = compiled(function, dynamic=dynamic)
    with counting() as added:
        for sizes in [(2, 3, 4, 9), (2, 3, 7, 5)][: 1 + dynamic]:
            assert_matches_eager(function, torch.randn(sizes, device=device, requires_grad=True), optimized=optimized)
    assert added.graphs == 2


@pytest.mark.parametrize(
    ("sizes", "dim"), [((1_000_003,), 0), ((2, 600_000), 1), ((300_007, 6), 0), ((2, 5000, 96), 1)]
)
@pytest.mark.parametrize("dynamic", [False, True])
def test_long_scans_stay_exact(sizes, dim, dynamic, device):
    def function(x):
        return x.cumsum(dim), x.cummax(dim)

    x = torch.randint(-1000, 1000, sizes, device=device)
    assert assert_matches_eager(function, x, optimized=compiled(function, dynamic=dynamic)).externs == set()


@pytest.mark.parametrize("dynamic", [False, True])
def test_results_have_eagers_layout_where_tracing_gives_another(dynamic, device):
    def function(image, a, b):
        changed = (a * 2).masked_fill_(b > 0, 1).tril_()
        padded = F.pad(image, (2, 0, 1, 1), mode="reflect")
        return changed + 1, padded * 2, F.channel_shuffle(image, 3), a.copysign(b), F.logsigmoid(a), 2**a, a // b

    image = torch.randn(2, 6, 5, 7, device=device).contiguous(memory_format=torch.channels_last)
    a, b = torch.randn(7, 9, device=device).t(), torch.randn(9, 7, device=device)
    assert_matches_eager(function, image.requires_grad_(), a, b, optimized=compiled(function, dynamic=dynamic))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    "function",
    [
        lambda x, at, source: x.index_add(0, at, source),
        lambda x, at, source: x.index_reduce(0, at, source, "amax"),
        lambda x, at, source: x.index_put([at], source),
        lambda x, at, source: x.index_put([at, source[:, 0].long() * 0], x[0, 0]),
        lambda x, _, source: x.index_put([source > 0], x[0, 0]),
    ],
)
def test_sizes_that_tracing_does_not_check_raise(function, dynamic):
    with pytest.raises((RuntimeError, IndexError)) as caught:
        compiled(function, dynamic=dynamic)(torch.ones(9, 3), torch.zeros(500, dtype=torch.int64), torch.ones(2, 3))
    assert "Ferrite failed" not in str(caught.value)


def test_empty_selections_behave_as_in_eager():
    x = torch.randn(9, requires_grad=True)
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        assert_matches_eager(lambda x: x.masked_select(x > 10).sum(), x)
        with pytest.raises(RuntimeError, match="empty"):
            compiled(lambda x: x[x > 10].max())(x.detach())


def test_statistics_are_accurate_at_a_large_mean(device):
    def function(x, w, b):
        return x.var((2, 3)), torch.std_mean(x, 1), F.group_norm(x, 2, w, b), F.instance_norm(x)

    x = torch.randn(2, 4, 23, 23, device=device) + 1e5
    assert_matches_eager(function, x, *torch.randn(2, 4, device=device))


def test_deterministic_mode_leaves_out_atomics(gpu):
    def function(x, at):
        return x.new_zeros(3).index_add(0, at, x)

    x, at = torch.randn(100_000, device=gpu), torch.randint(3, [100_000], device=gpu)
    with counting() as added:
        torch.testing.assert_close(compiled(function)(x, at), function(x, at), rtol=0, atol=0.05)
    assert added.externs == set()
    torch.use_deterministic_algorithms(True)
    try:
        assert torch.equal(compiled(function)(x, at), function(x, at))
    finally:
        torch.use_deterministic_algorithms(False)


def test_cpu_scalars_join_gpu_kernels(gpu):
    def function(x, scale, count):
        return (x * scale + count) / (scale + 1)

    optimized, x = compiled(function), torch.randn(99, device=gpu)
    for value in (2.5, 1e-3):
        added = assert_matches_eager(function, x, torch.tensor(value), torch.tensor(3), optimized=optimized)
        assert added.externs == set()


@pytest.mark.parametrize("dynamic", [False, True])
def test_tensors_past_two_billion_elements_work(dynamic, device):
    def function(x, at):
        x[at] = x[at - 1] + 1
        return (x + 1).view(-1, 64), x.argmax(), x.count_nonzero()

    x = torch.zeros(2**31 + 128, dtype=torch.int8, device=device)
    at = torch.tensor([2**31 + 70], device=device)
    y, position, count = compiled(function, dynamic=dynamic)(x, at)
    assert (position.item(), count.item(), y[-1, 5:8].tolist(), y.amin().item()) == (2**31 + 70, 1, [1, 2, 1], 1)


def test_filling_an_index_twice_counts_once_in_the_values_gradient(device):
    x, value = (torch.randn(sizes, device=device, requires_grad=True) for sizes in ((5, 5), ()))
    index = torch.tensor([0, 1, 1, 2, 2], device=device)
    assert_matches_eager(lambda x, index, value: x.index_fill(1, index, value), x, index, value)
