"""Writes: in place where that is safe, and never visible where eager's are not."""

import copy
import re

import pytest
import torch

from comparison import aliases, assert_matches_eager, compiled, counting, observe


@pytest.fixture
def kernel_sizes(tmp_path, monkeypatch):
    """Gives the number of points of each kernel that has been compiled."""
    monkeypatch.setenv("FERRITE_DUMP", str(tmp_path))

    def read():
        text = "".join(file.read_text() for file in tmp_path.glob("*/*_fuse.txt"))
        return [
            int(rows) * int(columns or 1) for rows, columns in re.findall(r"kernel \[(\d+)\](?: x \[(\d+)\])?", text)
        ]

    return read


def assign_at(cache, new, at):
    cache[1, :, at] = new


def assign_slice(cache, new, _):
    cache[1][:, 40:43] = new


def add_to_slice(cache, new, _):
    cache[1, :, 40:43] += new


def copy_at(cache, new, at):
    cache[1].index_copy_(1, at, new)


def scatter_at(cache, new, at):
    cache[1].scatter_(1, at[:, None].expand_as(new), new)


def add_at(cache, new, at):
    cache[1].index_add_(1, at, new)


def assign_through_views(cache, new, at):
    cache.view(8, 100, 8).transpose(0, 1)[at, 4:] = new.transpose(0, 1)


@pytest.mark.parametrize(
    "update", [assign_at, assign_slice, add_to_slice, copy_at, scatter_at, add_at, assign_through_views]
)
def test_a_cache_update_touches_only_what_it_changes(update, device, kernel_sizes):
    def step(cache, new, at):
        update(cache, new * 2, at)
        update(cache, new.sin(), at + 1)
        return cache[1, 0, :10] + 1

    new, at = torch.randn(4, 3, 8, device=device), torch.tensor([7, 3, 90], device=device)
    assert assert_matches_eager(step, torch.randn(2, 4, 100, 8, device=device), new, at).externs == set()
    assert max(kernel_sizes()) == new.numel()


def test_a_cache_is_updated_in_place_at_a_position_that_changes(device):
    def step(cache, new, position):
        cache[:, position : position + 2] = new
        cache[:, position - 9 : position - 8] = 0

    optimized = compiled(step, dynamic=True)
    with counting() as added:
        for position in (3, 4, 7):
            assert_matches_eager(
                step, torch.randn(4, 20, device=device), torch.randn(4, 2, device=device), position, optimized=optimized
            )
    assert (added.graphs, added.externs) == (1, set())


def reads_old_value_later(x, at):
    before = x * 1
    changed = x.index_fill(0, at, 5)
    return changed + x, before


def returns_both(x, at):
    y = x + 1
    return y, y.index_fill(0, at, 5), y[1].index_fill(0, at, 6)


def returns_a_copy_of_the_written_input(x, at):
    changed = x.index_fill(0, at, 5)
    x.copy_(changed)
    return changed


def overwrites_the_input_with_something_else(x, at):
    changed = x.index_fill(0, at, 5)
    x.mul_(2)
    return changed + 1


def scatters_its_own_elements(x, at):
    x[at] = x[at.flip(0)]
    x[1:] = x[:-1] * 2
    return x.sum(0)


def patches_another_part(x, at):
    y = x + 1
    row = y[0].index_fill(0, at, 5)
    return torch.select_scatter(y, row, 0, 1) * 2


def restrides_an_updated_row(x, at):
    row = (x + 1)[2].index_fill(0, at, 5)
    return row.as_strided([3], [2], 0) * 1


def updates_overlapping_windows(x, at):
    return (x + 1).as_strided([6, 9], [at.shape[0], 1]).index_fill(0, at, 5) * 1


@pytest.mark.parametrize(
    "function",
    [
        reads_old_value_later,
        returns_both,
        returns_a_copy_of_the_written_input,
        overwrites_the_input_with_something_else,
        scatters_its_own_elements,
        patches_another_part,
        restrides_an_updated_row,
        updates_overlapping_windows,
    ],
)
@pytest.mark.parametrize("dynamic", [False, True])
def test_an_update_copies_where_the_old_value_can_be_seen(function, dynamic, device):
    inputs = torch.randn(6, 40, device=device), torch.tensor([4, 0, 2], device=device)
    got, eager = observe(compiled(function, dynamic=dynamic), inputs), observe(function, inputs)
    torch.testing.assert_close(got, eager)
    assert aliases(got) == aliases(eager)


def writes_to_a_reshaped_copy(x):
    x.add_(1)
    return x.flatten().zero_()


def returns_a_view_of_it(x):
    x[0] = 9
    return x.mul_(2)[1:, None]


@pytest.mark.parametrize("function", [writes_to_a_reshaped_copy, returns_a_view_of_it])
@pytest.mark.parametrize("dynamic", [False, True])
def test_a_written_input_may_have_gaps_or_an_offset(function, dynamic, device):
    optimized, whole = compiled(function, dynamic=dynamic), torch.randn(9, 7, device=device)
    for x in (whole[:5], whole[2:7], whole[1:6, 2:]):
        got, eager = observe(optimized, [x]), observe(function, [x])
        torch.testing.assert_close(got, eager)
        assert aliases(got) == aliases(eager)


def test_a_chain_of_slice_writes_takes_linear_work(device, kernel_sizes):
    def advantages(deltas):
        result, last = torch.zeros_like(deltas), 0
        for step in reversed(range(deltas.shape[1])):
            result[:, step] = last = deltas[:, step] + 0.9 * last
        return result

    deltas = torch.randn(5, 200, device=device)
    added = assert_matches_eager(advantages, deltas)
    assert sum(kernel_sizes()) <= 3 * deltas.numel()
    assert added.kernels_compiled <= 70


@pytest.mark.parametrize("foreach", [False, True])
@pytest.mark.parametrize("kind", [torch.optim.AdamW, torch.optim.RMSprop])
def test_an_optimizer_step_is_a_few_launches_for_any_number_of_tensors(kind, foreach, device):
    weights = [torch.randn(3 + k, 7 * (k % 5) + 2, device=device, requires_grad=True) for k in range(40)]
    twins = copy.deepcopy(weights)
    optimizer, reference = (kind(group, foreach=foreach) for group in (weights, twins))
    step = compiled(lambda: optimizer.step(), fullgraph=False)  # noqa: PLW0108
    with counting() as added:
        for _ in range(3):
            for weight, twin in zip(weights, twins, strict=True):
                weight.grad = torch.randn_like(weight)
                twin.grad = weight.grad.clone()
            step()
            reference.step()
    torch.testing.assert_close(weights, twins)
    assert added.externs == set()
    assert added.kernel_launches <= 5 * added.graphs


def test_a_batch_takes_more_launches_than_one_table_holds_and_any_alignment(device):
    def function(*xs):
        torch._foreach_mul_(xs, [k + 2.5 for k in range(len(xs))])

    inputs = [torch.randn(k + 9, device=device)[k % 100 == 7 :] for k in range(450)]
    assert assert_matches_eager(function, *inputs).kernel_launches == 1


def test_a_bad_index_in_a_batch_is_named():
    def function(table, *indices):
        return [table[at] for at in indices]

    indices = [torch.tensor([1] * k + [7 if k == 3 else 2]) for k in range(1, 7)]
    with counting() as added, pytest.raises(IndexError, match="index 7 is out of bounds"):
        compiled(function)(torch.ones(4), *indices)
    assert added.kernel_launches == 1


ADDRESSES = []


@torch.library.custom_op("ferrite_tests::add_into", mutates_args=["total"])
def add_into(total: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    ADDRESSES.append(total.data_ptr())
    return total.add_(x).sum()


add_into.register_fake(lambda total, _: total.new_empty(()))


def test_a_custom_operator_writes_in_place(device):
    def function(total, x):
        before = total * 2
        add_into(total, x.sin())
        return before + total + add_into(total[2:], x[2:])

    total, x = torch.randn(2, 9, device=device).unbind()
    assert_matches_eager(function, total, x)
    total = total.clone()
    compiled(function)(total, x)
    assert ADDRESSES[-2:] == [total.data_ptr(), total[2:].data_ptr()]


def test_a_custom_operator_gets_a_copy_if_it_also_reads_the_tensor(device):
    def function(x):
        y = x * 2
        old = y.clone()
        add_into(y, old.flip(0))
        return y, old

    assert_matches_eager(function, torch.randn(9, device=device))


@pytest.mark.parametrize("part", [slice(1, None), slice(1, None, 2)])
def test_a_custom_operator_writes_its_view_of_an_input_at_any_offset(part, device):
    def function(total):
        add_into(total[part], torch.ones((), device=device))

    optimized = compiled(function)
    for start in (2, 0, 5):
        assert_matches_eager(function, torch.randn(20, device=device)[start : start + 6], optimized=optimized)


KEPT = []


@torch.library.custom_op("ferrite_tests::keep", mutates_args=["count"])
def keep(x: torch.Tensor, count: torch.Tensor) -> None:
    KEPT.append(x)
    count.add_(1)


def test_a_tensor_that_a_custom_operator_keeps_is_not_updated_in_place():
    def function(x, count, at):
        keep(y := x + 1, count)
        return y.index_fill(0, at, 50)

    compiled(function)(torch.zeros(4), torch.zeros(1), torch.tensor([0]))
    assert KEPT[-1].tolist() == [1] * 4


@pytest.mark.parametrize("write", [lambda x: torch._foreach_add_([x], 1), lambda x: x.data.add_(1)])
def test_any_write_is_seen_through_an_input_that_starts_to_overlap(write):
    def function(x, y):
        write(x)
        return y * 2

    optimized, x = compiled(function), torch.zeros(4)
    optimized(torch.zeros(4), torch.zeros(4))
    assert optimized(x, x[:]).tolist() == [2] * 4


LOG = []


@torch.library.custom_op("ferrite_tests::log", mutates_args=[])
def log(x: torch.Tensor) -> None:
    LOG.append(x.item())


log.register_fake(lambda _: None)
log.register_effect(torch._library.effects.EffectType.ORDERED)


def test_side_effects_all_happen_in_order(device):
    def function(x):
        log(x.sum())
        log(x.sum())
        x.add_(1)
        log(x.sum())

    LOG.clear()
    compiled(function)(torch.ones(3, device=device))
    assert LOG == [3, 3, 6]
