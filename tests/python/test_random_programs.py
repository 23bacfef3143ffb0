"""Random programs of views, maps, reductions and writes. Their arithmetic is on integers, so results must be exact."""

import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from comparison import assert_matches_eager, compiled


def like(x, y):
    """Some of `y`, which broadcasts against `x`."""
    if y.numel() == x.numel():
        return y.reshape(x.shape)
    return y.flatten()[: x.shape[-1]] if y.numel() >= x.shape[-1] else y.sum()


def write(x, y):
    # A broadcast tensor cannot be written to.
    return x if 0 in x.stride() else x.add_(like(x, y).clone())


# Each takes two earlier tensors and a dimension of the first.
STEPS = [
    lambda x, y, _: x + like(x, y),
    lambda x, y, _: x * like(x, y) - 3,
    lambda x, y, _: torch.where(x > like(x, y), x, 7),
    lambda x, _, d: x.sum(d, keepdim=True),
    lambda x, _, d: x - x.amax(d, keepdim=True),
    lambda x, _, d: x.transpose(d, -1),
    lambda x, _, d: x.transpose(0, d).contiguous(),
    lambda x, _, d: x.flatten(d),
    lambda x, _, d: x.unflatten(d, (2, -1)) if x.shape[d] % 2 == 0 else x.unsqueeze(d),
    lambda x, _, d: x.narrow(d, x.shape[d] // 2, (x.shape[d] + 1) // 2),
    lambda x, _, __: x[..., ::2],
    lambda x, _, __: x.expand(2, *x.shape),
    lambda x, _, d: torch.cat([x * 2, x], d),
    lambda x, _, __: F.pad(x, (1, 2), value=5),
    lambda x, _, d: x.gather(d, (x & 1) * (x.shape[d] - 1)),
    lambda x, _, d: x.cumsum(d),
    lambda x, y, _: write(x, y),
]

positions = st.integers(0, 20)
programs = st.lists(st.tuples(st.sampled_from(STEPS), positions, positions, positions), min_size=4, max_size=12)
sizes = st.lists(st.sampled_from([1, 2, 3, 6, 16, 35]), min_size=1, max_size=3)


@given(program=programs, sizes=sizes, dynamic=st.booleans())
def test_random_program_matches_eager(device, program, sizes, dynamic):
    def function(*inputs):
        values = list(inputs)
        for step, first, second, dimension in program:
            x, y = values[-1 - first % min(3, len(values))], values[second % len(values)]
            values.append(step(x, y, dimension % x.dim()))
        return [value + 1 for value in values[2::3]], values[-1] * 2

    torch.compiler.reset()
    inputs = [torch.randint(-9, 9, sizes, device=device) for _ in range(2)]
    assert_matches_eager(function, *inputs, optimized=compiled(function, dynamic=dynamic))
