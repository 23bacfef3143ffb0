import pytest
import torch
import torch.nn.functional as F

from comparison import compiled, counting

COUNT = 1_000_000
# Five standard deviations of a share among COUNT draws.
MARGIN = 5 * 0.5 / COUNT**0.5


def share(mask):
    return mask.float().mean().item()


@pytest.mark.parametrize("p", [0.1, 0.5])
def test_dropout_is_fused_and_keeps_the_right_share(p, device):
    with counting() as added:
        y = compiled(lambda x: F.dropout(x * 2, p) + 1)(torch.ones(COUNT, device=device))
    assert (added.kernel_launches, added.externs) == (1, set())
    assert share(y == 1) == pytest.approx(p, abs=MARGIN)
    assert y.unique().tolist() == pytest.approx([1, 2 / (1 - p) + 1])


def test_masks_are_independent_of_each_other_and_of_earlier_calls(device):
    twice, x = compiled(lambda x: (F.dropout(x), F.dropout(x))), torch.ones(COUNT, device=device)
    (a, b), (c, _) = twice(x), twice(x)
    for other in (b, c, a.roll(1), a.roll(4), F.dropout(x)):
        assert share(a == other) == pytest.approx(0.5, abs=MARGIN)


def test_manual_seed_repeats_a_run(device):
    drop, x = compiled(F.dropout), torch.ones(999, device=device)

    def seeded(seed):
        torch.manual_seed(seed)
        return drop(x)

    assert torch.equal(seeded(3), seeded(3))
    assert not torch.equal(seeded(3), seeded(4))


def test_backward_uses_the_forward_mask(device):
    x = torch.ones(37, 53, device=device, requires_grad=True)
    y = compiled(lambda x: F.dropout(x.t(), 0.3))(x)
    y.sum().backward()
    assert torch.equal(x.grad, y.t())


def normal_cdf(x):
    return torch.special.ndtr(x)


# Name: a function of a tensor of ones, and the distribution function of its results.
DISTRIBUTIONS = {
    "rand": (torch.rand_like, lambda x: x),
    "uniform": (lambda x: x.clone().uniform_(-2, 6), lambda x: (x + 2) / 8),
    "randn": (lambda x: torch.randn(x.shape, dtype=x.dtype, device=x.device), normal_cdf),
    "normal": (lambda x: torch.normal(x * 3, x * 2), lambda x: normal_cdf((x - 3) / 2)),
    "normal_": (lambda x: x.clone().normal_(1, 4), lambda x: normal_cdf((x - 1) / 4)),
    "log_normal": (lambda x: x.clone().log_normal_(0, 1), lambda x: normal_cdf(x.log())),
    "exponential": (lambda x: x.clone().exponential_(3), lambda x: 1 - (-3 * x).exp()),
    "randint": (lambda x: torch.randint(-(2**61), 2**62, x.shape, device=x.device), lambda x: (x / 2**61 + 1) / 3),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_numbers_follow_their_distribution_and_streams_are_independent(name, dtype, device):
    draw, cdf = DISTRIBUTIONS[name]
    with counting() as added:
        first, second = compiled(lambda x: (draw(x), draw(x)))(torch.ones(COUNT, dtype=dtype, device=device))
    assert added.externs == set()
    a, b = cdf(first.double()), cdf(second.double())
    # Kolmogorov and Smirnov's test.
    assert (a.sort().values - torch.linspace(0, 1, COUNT, device=device)).abs().max() < MARGIN
    for other in (b, a.roll(1), a.roll(4)):
        assert share((a < 0.5) == (other < 0.5)) == pytest.approx(0.5, abs=MARGIN)


def test_one_kernel_holds_several_streams(device):
    def function(x):
        return torch.rand_like(x) - torch.rand_like(x) + torch.randn_like(x)

    with counting() as added:
        y = compiled(function)(torch.ones(COUNT, device=device))
    assert added.kernel_launches == 1
    assert y.var().item() == pytest.approx(2 / 12 + 1, abs=4 * MARGIN)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_half_precision_numbers_stay_below_one(dtype, device):
    y = compiled(torch.rand_like)(torch.ones(COUNT, dtype=dtype, device=device))
    assert 0 <= y.min() < y.max() < 1


def test_bernoulli_follows_each_probability(device):
    p = torch.tensor([0, 0.2, 0.9, 1], device=device)
    y, z = compiled(lambda p: (torch.bernoulli(p.expand(COUNT, 4)), p.new_empty(COUNT).bernoulli_(0.3)))(p)
    assert [*y.mean(0).tolist(), share(z)] == pytest.approx([*p.tolist(), 0.3], abs=MARGIN)
    assert (share(y[:, 0]), share(y[:, 3])) == (0, 1)


def test_a_probability_out_of_range_raises():
    with pytest.raises(RuntimeError, match="between 0 and 1"):
        compiled(torch.bernoulli)(torch.tensor([0.5, 1.5]))


def test_any_number_of_randint_calls_share_one_kernel(device):
    ranges = [(low, low + span) for low in (0, 1, -3, 5) for span in (1, 2, 5, 7)]
    with counting() as added:
        results = compiled(lambda: [torch.randint(*each, [9_999], device=device) for each in ranges])()
    assert (added.kernels_compiled, added.kernel_launches) == (1, 1)
    for (low, high), result in zip(ranges, results, strict=True):
        shares = torch.bincount(result - low) / len(result)
        assert shares.tolist() == pytest.approx([1 / (high - low)] * (high - low), abs=0.025)


def test_extern_operators_share_the_generator(device):
    def function(x):
        return torch.rand_like(x), torch.poisson(x), torch.rand_like(x)

    optimized, x = compiled(function), torch.ones(COUNT, device=device)
    torch.manual_seed(1)
    a, b, c = optimized(x)
    after = torch.rand_like(x)
    torch.manual_seed(1)
    torch.testing.assert_close(optimized(x), (a, b, c), rtol=0, atol=0)
    torch.manual_seed(1)
    assert not torch.equal(b, torch.poisson(x))
    for other in (c, after):
        assert share((a < 0.5) == (other < 0.5)) == pytest.approx(0.5, abs=MARGIN)


@pytest.mark.parametrize("option", ["eager_rng", "fallback_random"])
def test_eager_rng_gives_eagers_numbers(option, device):
    def function(x):
        torch.rand_like(x)  # unused, but it moves the generator
        return F.dropout(x, 0.3) + torch.randn_like(x), torch.randint(9, [5], device=device), x.sigmoid().bernoulli()

    x = torch.randn(33, 65, device=device)
    torch.manual_seed(1)
    got = compiled(function, options={option: True})(x)
    torch.manual_seed(1)
    torch.testing.assert_close(got, function(x))
