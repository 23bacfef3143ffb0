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
