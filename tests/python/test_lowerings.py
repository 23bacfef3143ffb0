"""Each lowering gives eager's values and gradients, and leaves nothing to an extern call."""

import json
import math

import pytest
import torch
import torch.nn.functional as F

from comparison import assert_matches_eager, compiled


def labels(x):
    return torch.arange(x.shape[0], device=x.device) * 5 - 100 * (torch.arange(x.shape[0], device=x.device) == 0)


# Name: the function, and the sizes of its inputs.
DIFFERENTIABLE = {
    "arithmetic": (lambda x, y: (torch.add(x, y, alpha=3), 2 - x, x * y, x / 3, x / (y * y + 1), -x), [(5, 37), (37,)]),
    "powers": (lambda x: (x**2, x**3, (x.abs() + 1) ** -0.5, (x.abs() + 1) ** 1.7), [(5, 37)]),
    "functions": (lambda x: (x.exp(), x.tanh(), x.erf(), x.sin(), x.cos(), x.expm1(), x.abs().log1p()), [(5, 37)]),
    "roots": (lambda x: ((y := x.abs() + 1).sqrt(), y.rsqrt(), y.log(), y.reciprocal()), [(5, 37)]),
    "choices": (lambda x, y: (torch.where(x > y, x, y * 2), x.clamp(-1, 1), x.masked_fill(y < 0, 4)), [(5, 37)] * 2),
    "activations": (lambda x: (x.relu(), x.sigmoid(), F.silu(x)), [(5, 37)]),
    "gelu": (lambda x: (F.gelu(x), F.gelu(x, approximate="tanh")), [(5, 37)]),
    "sums": (lambda x: (x.abs().sum(), x.sum(0), x.mean((0, 2), keepdim=True), x.sum(-1)), [(5, 7, 33)]),
    "softmax": (lambda x: (x.softmax(-1), x.softmax(1), x.log_softmax(0)), [(5, 7, 33)]),
    "cross_entropy": (lambda x: (F.cross_entropy(x, labels(x)), F.nll_loss(x, labels(x), reduction="none")), [(6, 37)]),
    "layer_norm": (lambda x, w, b: F.layer_norm(x + 50, [7, 12], w, b), [(3, 5, 7, 12), (7, 12), (7, 12)]),
    "rms_norm": (lambda x, w: F.rms_norm(x, [48], w, 1e-5), [(5, 48), (48,)]),
    "group_norm": (lambda x, w, b: F.group_norm(x, 3, w, b), [(2, 12, 5, 7), (12,), (12,)]),
    "views": (
        lambda x: (x.transpose(0, 2).reshape(6, -1) * 2, x[1, :, 2::3] + 1, x[:, -1:].expand(4, 5, 9) * 3),
        [(4, 6, 9)],
    ),
    "split_and_join": (lambda x: (torch.cat(x.split([2, 4], 1)[::-1], 1) * 2, torch.stack(x.unbind(), 2)), [(4, 6, 9)]),
    "pad": (lambda x: F.pad(x.exp(), (2, -3, 0, 1), value=7.0), [(4, 6, 9)]),
}

FORWARD_ONLY = {
    "rounding": (lambda x: (x.floor(), x.ceil(), x.trunc(), (x * 2).round(), x.sign()), [(5, 37)]),
    "extremes": (lambda x: (x.amax(1), x.amin((0, 2)), x.max(), torch.maximum(x, x[0])), [(5, 7, 33)]),
    "leaky_relu": (lambda x: F.leaky_relu(x, 0.25), [(5, 37)]),
    "logic": (
        lambda x: ((x > 0) & ~(x >= 1), (x != 0).all(1), (x < -9).any(), torch.logical_xor(x, x[0] > 0)),
        [(5, 37)],
    ),
    "creation": (
        lambda x: (x.new_full([3], 2.5), torch.zeros_like(x.t()), torch.arange(9, 1, -3, device=x.device)),
        [(5, 7)],
    ),
    "lookups": (
        lambda x: (F.embedding(i := (x[:3, :4] > 0).long(), x), x.gather(1, i), x.index_select(1, i[0])),
        [(5, 37)],
    ),
    "indexing": (lambda x: (x[i := -(x[0, :3, 0] > 0).long()], x[:, i, i], x[i, :, i[:, None]]), [(4, 6, 9)]),
    "max_pool": (lambda x: F.max_pool2d(x, 3, 2, 1, ceil_mode=True, return_indices=True), [(2, 5, 9, 10)]),
    "batch_norm": (lambda x, m, v: F.batch_norm(x, m, v.exp(), m, v), [(2, 5, 9, 10), (5,), (5,)]),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", [*DIFFERENTIABLE, *FORWARD_ONLY])
def test_lowering_matches_eager(name, dtype, device):
    function, sizes = (DIFFERENTIABLE | FORWARD_ONLY)[name]
    inputs = [torch.randn(size, dtype=dtype, device=device, requires_grad=name in DIFFERENTIABLE) for size in sizes]
    assert assert_matches_eager(function, *inputs).externs == set()


@pytest.mark.parametrize("name", ["softmax", "cross_entropy", "layer_norm", "group_norm", "views", "pad", "max_pool"])
def test_lowering_takes_symbolic_sizes(name, device):
    function, sizes = (DIFFERENTIABLE | FORWARD_ONLY)[name]
    inputs = [torch.randn(size, device=device, requires_grad=name in DIFFERENTIABLE) for size in sizes]
    assert assert_matches_eager(function, *inputs, optimized=compiled(function, dynamic=True)).externs == set()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64], ids=str)
def test_special_values_survive(dtype, device):
    def function(x):
        return (
            x.exp(),
            x.log(),
            x.tanh(),
            x.sigmoid(),
            x.relu(),
            x * 0,
            x.amax(),
            x.clamp(min=0),
            x.softmax(0),
            x.isnan(),
        )

    x = torch.tensor([0, -0.0, math.inf, -math.inf, math.nan, 1, -200, 1000], dtype=dtype, device=device)
    assert_matches_eager(function, x)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64], ids=str)
def test_integers_wrap_around_and_promote(dtype, device):
    def function(x):
        return x * x + 100, -x, x.abs(), x ^ 5, x.sum(), x / 4, x < 3, x.to(torch.int8), x.bool()

    limits = torch.iinfo(dtype)
    x = torch.tensor([limits.min, limits.max, 0, 1, 77], dtype=dtype, device=device)
    assert assert_matches_eager(function, x).externs == set()


@pytest.mark.parametrize("dtype", [torch.uint16, torch.uint32, torch.uint64], ids=str)
def test_wide_unsigned_integers_convert(dtype, device):
    x = torch.tensor([0, 1, torch.iinfo(dtype).max], dtype=dtype, device=device)
    assert assert_matches_eager(lambda x: (x.double(), x.long()), x).externs == set()


def test_a_cast_that_the_user_wrote_rounds(device):
    x = torch.randn(100, device=device)
    assert torch.equal(compiled(lambda x: x.bfloat16().float() * 2)(x), x.bfloat16().float() * 2)


@pytest.mark.parametrize(
    ("sizes", "dim"), [((1_000_003,), 0), ((3, 400_000), 1), ((300_007, 6), 0), ((2, 5000, 96), 1)]
)
@pytest.mark.parametrize("dynamic", [False, True])
def test_long_reductions_are_split_and_stay_exact(sizes, dim, dynamic, device):
    def function(x):
        return x.sum(dim), x.amax(dim)

    x = torch.randint(-1000, 1000, sizes, device=device)
    added = assert_matches_eager(function, x, optimized=compiled(function, dynamic=dynamic))
    assert dynamic or added.kernel_launches > 1


def test_products_and_convolutions_are_library_calls(device):
    def function(x, w, b, image, kernel):
        return F.linear(x, w, b).relu(), x @ x.mT, F.conv2d(image, kernel, b, padding=1).relu()

    sizes = [(3, 5, 16), (8, 16), (8,), (2, 4, 9, 9), (8, 4, 3, 3)]
    added = assert_matches_eager(function, *(torch.randn(size, device=device) for size in sizes))
    assert added.externs <= {"mm", "addmm", "bmm", "convolution"}


def test_products_with_an_odd_size_are_padded(gpu):
    sizes = [(300, 259), (1001, 259), (1001,)]
    inputs = [torch.randn(size, dtype=torch.bfloat16, device=gpu, requires_grad=True) for size in sizes]
    assert assert_matches_eager(F.linear, *inputs).externs == {"mm"}


@pytest.mark.parametrize("index", [5, -1])
def test_an_index_out_of_range_raises_and_names_the_line(index):
    look_up = compiled(lambda table, at: F.embedding(at, table) + 1)
    table = torch.randn(5, 4)
    with pytest.raises(IndexError, match=r"(?s)out of bounds.*embedding.*test_lowerings\.py"):
        look_up(table, torch.tensor([0, index]))
    assert torch.equal(look_up(table, torch.tensor([0, 4])), table[[0, 4]] + 1)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("trained", [{0, 1, 2}, {0}, {1}, {2}], ids=str)
@torch.backends.cudnn.flags(enabled=True, allow_tf32=False)
def test_convolutions_train_in_channels_last_order(device, trained, dynamic, tmp_path):
    def function(image, kernel, bias):
        hidden = F.silu(F.group_norm(F.conv2d(image, kernel, bias, padding=1), 4))
        return F.conv2d(hidden, kernel, stride=2)

    shapes = [(2, 16, 9, 11), (16, 16, 3, 3), (16,)]
    inputs = [torch.randn(shape, device=device, requires_grad=k in trained) for k, shape in enumerate(shapes)]
    optimized = compiled(function, dynamic=dynamic)
    assert_matches_eager(function, *inputs, optimized=optimized)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], record_shapes=True) as profile:
        optimized(*inputs).sum().backward()
    profile.export_chrome_trace(str(tmp_path / "trace.json"))
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    calls = [event for event in events if event["name"] in ("aten::convolution", "aten::convolution_backward")]
    assert [call["args"]["Input Strides"][1][1] for call in calls] == [1] * len(calls) != []
