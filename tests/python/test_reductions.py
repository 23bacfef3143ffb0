"""Reductions at the sizes where their schedules change."""

import pytest
import torch
import torch.nn.functional as F

from comparison import assert_matches_eager, compiled, observe


def layer_norm_of(width):
    return lambda x, w, b: F.layer_norm(x, [width], w, b)


def learnt(device, *shapes, dtype=torch.float32):
    return [torch.randn(shape, device=device, dtype=dtype, requires_grad=True) for shape in shapes]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("width", [10, 768, 1001])
def test_a_norms_gradients_are_eagers_for_any_number_of_rows(device, dtype, width):
    function = layer_norm_of(width)
    optimized = compiled(function)
    for rows in (700, 3, 1111):
        inputs = learnt(device, (2, rows, width), width, width, dtype=dtype)
        assert_matches_eager(function, *inputs, optimized=optimized)


def test_a_norms_backward_pass_reads_its_rows_once_and_is_repeatable(gpu):
    inputs = learnt(gpu, (4099, 512), 512, 512)
    # Forward, backward, and a small sum over the parts of the parameters' gradients.
    assert assert_matches_eager(layer_norm_of(512), *inputs).kernel_launches == 3
    optimized = compiled(layer_norm_of(512))
    torch.testing.assert_close(observe(optimized, inputs), observe(optimized, inputs), rtol=0, atol=0)


def test_the_bias_gradients_of_a_residual_block_join_its_norms(device):
    def function(x, matrix, bias, w, b):
        for _ in range(3):
            x = F.layer_norm(x + (x.sin() > 0) * F.linear(x, matrix / 16, bias), [256], w, b)
        return x

    assert_matches_eager(function, *learnt(device, (9, 100, 256), (256, 256), 256, 256, 256, dtype=torch.float64))


def test_sums_of_rows_and_of_columns_agree_with_eager_in_any_layout(device):
    def function(x):
        return x.sum(-1), x.amax(0), (x - x.mean(-1, keepdim=True)).square().sum(0), (x > 0).sum(0), x.cumsum(1).sum(0)

    x = torch.randn(1500, 200, device=device)
    for view in (x, x[:, 3:190], x.T.contiguous().T):
        assert_matches_eager(function, view)
    assert_matches_eager(lambda mask: (mask.any(0), mask.any(1)), x > 3)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_long_rows_keep_special_values(device, dtype):
    def function(x):
        return x.softmax(-1), x.logsumexp(-1)

    optimized = compiled(function, dynamic=True)
    for length in (20000, 50257, 262144, 600001):
        x = torch.randn(5, length, device=device, dtype=dtype)
        x[0], x[1, :-1], x[2, -1], x[3, length // 2] = -torch.inf, -torch.inf, torch.nan, torch.inf
        assert_matches_eager(function, x, optimized=optimized)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_long_rows_keep_their_variance_beside_a_large_mean_or_an_outlier(device, dtype):
    def function(x):
        return F.layer_norm(x, x.shape[-1:]), x.var(-1)

    optimized = compiled(function, dynamic=True)
    for length in (50257, 600001):
        x = torch.randn(3, length, device=device)
        outlier, infinite = x.clone(), x.clone()
        outlier[:, 0], infinite[0, 9] = 1e4, torch.inf
        for each in (x + 100, x.sort().values, outlier, infinite):
            assert_matches_eager(function, each.to(dtype), optimized=optimized)


def test_columns_of_any_length_and_number(device):
    def function(x):
        return x.sum(0), x.argmax(0), x.softmax(0)

    optimized = compiled(function, dynamic=True)
    for shape in ((7, 5), (255, 3), (256, 3), (100001, 3), (3000, 132), (600, 2001), (300, 20000)):
        assert_matches_eager(function, torch.randn(shape, device=device), optimized=optimized)
