"""Seeded random programs with gradients, checkpoints, dropout, and writes before the backward pass.

`--thorough` runs 2,000.
"""

import random

import pytest
import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint

from comparison import compiled
from seeds import check_each, parametrize_seeds


def with_row(x, y):
    changed = x.clone()
    changed[1] = y[0].sin()
    return changed


def with_all_rows(x, y):
    changed = x * 2
    for k in range(1, 11):
        changed[k % 3] = (changed[(k - 1) % 3] * 2).cos() + y[0]
    return changed


def backwards(x):
    return torch.arange(x.shape[0] - 1, -1, -1, device=x.device)


# Each takes two square matrices and gives one.
STEPS = [
    lambda x, y: x + y,
    lambda x, y: (x * y).tanh(),
    lambda x, y: (x @ y).sin(),
    lambda x, y: torch.addmm(y[0], x, y.t()) / 8,
    lambda x, _: x.t(),
    lambda x, _: x.t().contiguous(),
    lambda x, _: x.relu(),
    lambda x, _: x.softmax(0),
    lambda x, y: F.layer_norm(x, x.shape[1:], y[0], eps=0.1),
    lambda x, _: F.dropout(x, 0.25),
    lambda x, _: x.cumsum(1).sigmoid(),
    lambda x, y: x[:1].expand_as(y),
    lambda x, y: x[backwards(x)] * y.detach(),
    lambda x, y: x.index_add(0, backwards(x) // 2, y),
    lambda x, y: torch.cat([x[:2], y[2:]]),
    lambda x, y: (x + y).mul_(0.5).sigmoid_(),
    lambda x, y: torch.where(x > y, x.exp().log1p(), y),
    lambda x, _: torch.linalg.matrix_exp(x.tanh() / 8),
    with_row,
    with_all_rows,
]


def make_block(source):
    steps = [(source.choice(STEPS), source.randrange(3), source.randrange(60)) for _ in range(source.randint(1, 4))]

    def block(*given):
        values = list(given)
        for step, first, second in steps:
            values.append(step(values[-1 - first], values[second % len(values)]))
        return values[-1]

    return block


def make_program(source):
    blocks = [(make_block(source), source.random() < 0.4) for _ in range(source.randint(1, 3))]
    returned, counts_calls = source.randrange(60), source.random() < 0.3

    def program(x, y, buffer):
        values = [x, y, buffer + x]
        if counts_calls:
            buffer.add_(1)
        for block, is_checkpointed in blocks:
            given = values[-3:]
            values.append(checkpoint(block, *given, use_reentrant=False) if is_checkpointed else block(*given))
        return values[-1] * 3, values[2 + returned % (len(values) - 2)].contiguous()

    return program, any(is_checkpointed for _, is_checkpointed in blocks)


def observe(function, size, overwritten, device):
    """Returns the results and the gradients of two backward passes, or None if autograd refuses."""
    torch.manual_seed(size)
    inputs = [torch.randn(size, size, dtype=torch.float64, device=device, requires_grad=k < 2) for k in range(3)]
    results = function(*inputs)
    seen = [x.detach().clone() for x in results]
    loss = sum((x * torch.randn(x.shape, dtype=x.dtype, device=device)).sum() for x in results)
    with torch.no_grad():
        for k in overwritten:
            [*inputs, *results][k].fill_(7)
    try:
        return seen, [
            torch.autograd.grad(loss, inputs[:2], retain_graph=True, materialize_grads=True) for _ in range(2)
        ]
    except RuntimeError as error:
        if "modified by an inplace operation" not in str(error):
            raise
        return None


def check_program(seed, device):
    source = random.Random(seed)
    program, has_checkpoint = make_program(source)
    torch.compiler.reset()
    optimized = compiled(program, dynamic=source.random() < 0.2, options={"eager_rng": True})
    size = source.choice([4, 19, 40])
    # Eager's checkpoints do not notice every write.
    for overwritten in [[], [2], [3]] if has_checkpoint else [[], *([k] for k in range(5))]:
        if (eager := observe(program, size, overwritten, device)) is not None:
            torch.testing.assert_close(observe(optimized, size, overwritten, device), eager, rtol=1e-8, atol=1e-8)


def pytest_generate_tests(metafunc):
    parametrize_seeds(metafunc, quick=50, thorough=2_000)


@pytest.mark.usefixtures("route")
def test_random_programs_train_as_in_eager(seeds, device):
    check_each(seeds, check_program, device)
