"""Seeded random programs of views, maps, reductions and writes. `--thorough` runs 10,000.

Whatever its dtype, each value is a small whole number, so results must be exact.
"""

import random

import pytest
import torch
import torch.nn.functional as F

from comparison import aliases, compiled, observe, significant_strides
from seeds import check_each, parametrize_seeds

DTYPES = [
    torch.float32,
    torch.float32,
    torch.int64,
    torch.bfloat16,
    torch.float16,
    torch.float64,
    torch.int8,
    torch.int32,
]
SIZES = [1, 2, 3, 5, 6, 16, 17, 35]
MOST_ELEMENTS = 50_000


def like(x, y):
    """Some of `y`, which broadcasts against `x`."""
    if y.numel() == x.numel():
        return y.reshape(x.shape)
    return y.flatten()[: x.shape[-1]] if y.numel() >= x.shape[-1] else y.amax()


def copy_like(x, y):
    return like(x, y).to(x.dtype, copy=True)


def small(x):
    return x.clamp(-11, 11)


def positions(x, y, d):
    """Indices along `d`, which repeat."""
    return like(x, y).expand_as(x).long() % x.shape[d]


def distinct_positions(x, d):
    return torch.arange(x.shape[d] - 1, -1, -2, device=x.device)


def half(x, d):
    return x.narrow(d, x.shape[d] // 2, (x.shape[d] + 1) // 2)


def write_half(x, y, d):
    half(x, d).copy_(copy_like(half(x, d), y))


def shift(x, _, d):
    x.narrow(d, 1, x.shape[d] - 1).copy_(x.narrow(d, 0, x.shape[d] - 1).clone())


def write_rows(x, y, _):
    at = distinct_positions(x, 0) - x.shape[0]
    x[at] = copy_like(x[at], y)


def write_in_steps(x, _, d):
    for k in range(1, min(x.shape[d], 12)):
        x.select(d, k).copy_(small(x.select(d, k - 1) + x.select(d, k)))


def write_masked(x, _, __):
    x[x > 2] = -4


# Each takes two earlier tensors and a dimension of the first.
FORMULAS = [
    lambda x, y, _: small(x + like(x, y)),
    lambda x, y, _: (x * like(x, y)) % 7,
    lambda x, y, _: x // (like(x, y).abs() + 1),
    lambda x, y, _: torch.where(x > like(x, y), x, 7),
    lambda x, y, _: (x <= like(x, y)) * 3 - x.sign(),
    lambda x, y, _: x.to(y.dtype),
    lambda x, _, d: small(x.sum(d, keepdim=True)),
    lambda x, _, d: small(x - x.amax(d, keepdim=True)),
    lambda x, _, d: x.argmin(d, keepdim=True) % 9,
    lambda x, _, d: small(x.cumsum(d, dtype=torch.float32)),
    lambda x, _, d: x.cummax(d).indices % 9,
    lambda x, _, d: x.transpose(0, d).contiguous(),
    lambda x, _, d: torch.cat([-x, x], d),
    lambda x, _, __: F.pad(x, (1, 2), value=5),
    lambda x, _, d: x.flip(d),
    lambda x, _, d: x.roll(3, d),
    lambda x, y, d: x.gather(d, positions(x, y, d)),
    lambda x, y, d: small(x.int().scatter_add(d, positions(x, y, d), x.int())),
    lambda x, _, d: x.sort(d).values,
    lambda x, _, __: x.clone(),
]
VIEWS = [
    lambda x, _, d: x.transpose(d, -1),
    lambda x, _, d: x.flatten(d),
    lambda x, _, d: x.unflatten(d, (2, -1)) if x.shape[d] % 2 == 0 else x.unsqueeze(d),
    lambda x, _, d: half(x, d),
    lambda x, _, d: x.select(d, -1) if x.dim() > 1 else x[None],
    lambda x, _, __: x[..., ::2],
    lambda x, _, __: x.expand(2, *x.shape),
    lambda x, _, __: x.diagonal() if x.dim() > 1 else x[:],
]
WRITES = [
    lambda x, y, _: x.add_(copy_like(x, y)).clamp_(-11, 11),
    lambda x, _, d: x.select(d, 0).fill_(9),
    lambda x, _, d: x.index_fill_(d, distinct_positions(x, d), 8),
    lambda x, y, d: x.scatter_reduce_(d, positions(x, y, d), x - 1, "amin"),
    write_half,
    shift,
    write_rows,
    write_in_steps,
    write_masked,
]


def make_program(source):
    steps = [
        (kind is WRITES, source.choice(kind), *(source.randrange(60) for _ in range(3)))
        for kind in source.choices([FORMULAS, VIEWS, WRITES], [5, 3, 2], k=source.randint(3, 9))
    ]
    returned = [source.randrange(60) for _ in range(2)]

    def program(*inputs):
        values = list(inputs)
        for writes, step, first, second, dimension in steps:
            x, y = values[-1 - first % min(4, len(values))], values[second % len(values)]
            # A broadcast tensor cannot be written to.
            if x.numel() <= MOST_ELEMENTS and not (writes and any(stride == 0 for stride in x.stride())):
                result = step(x, y, dimension % x.dim())
                values.append(x if writes else result)
        return values[returned[0] % len(values)], values[returned[1] % len(values)] + 1, values[-1] * 2

    return program


def make_input(sizes, dtype, layout, device):
    def filled(shape):
        return torch.randint(-9, 10, shape, device=device).to(dtype)

    if layout == "transposed":
        return filled(sizes[::-1]).permute(*reversed(range(len(sizes))))
    return filled([size + 2 for size in sizes])[(slice(1, -1),) * len(sizes)] if layout == "inset" else filled(sizes)


def check_program(seed, device):
    source = random.Random(seed)
    program, is_dynamic = make_program(source), source.random() < 0.25
    sizes = source.choices(SIZES, k=source.randint(1, 3))
    kinds = [(source.choice(DTYPES), source.choice(["plain", "plain", "transposed", "inset"])) for _ in range(2)]
    torch.compiler.reset()
    torch.manual_seed(seed)
    optimized = compiled(program, dynamic=is_dynamic)
    for growth in (0, 2) if is_dynamic else (0,):
        inputs = [make_input([size + growth * (size > 1) for size in sizes], *kind, device) for kind in kinds]
        got, eager = observe(optimized, inputs), observe(program, inputs)
        torch.testing.assert_close(got, eager, rtol=0, atol=0)
        assert [*map(significant_strides, got[0])] == [*map(significant_strides, eager[0])]
        assert aliases(got) == aliases(eager)


def pytest_generate_tests(metafunc):
    parametrize_seeds(metafunc, quick=200, thorough=10_000)


@pytest.mark.usefixtures("route")
def test_random_programs_match_eager(seeds, device):
    check_each(seeds, check_program, device)
