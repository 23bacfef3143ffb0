"""Matrix products in each layout that the libraries tell apart."""

import itertools

import pytest
import torch

from comparison import assert_matches_eager

DTYPES = [torch.float32, torch.float64, torch.bfloat16, torch.float16]
SIZES = [(24, 40, 16), (1, 40, 16), (24, 1, 16), (24, 40, 1), (7, 13, 5), (1, 1, 1), (3, 4096, 8), (4, 0, 8)]


def numbers(*sizes, **options):
    """Sums of these are exact in any order in float64, for which there is no better reference."""
    return (torch.randn(sizes, **options) * 8).round() / 8


def layouts(*sizes, **options):
    *batch, rows, columns = sizes
    wide = numbers(*batch, rows + 1, 2 * columns + 3, **options)
    return [
        numbers(*sizes, **options),
        numbers(*batch, columns, rows, **options).mT,
        wide[..., 1:, 1 : columns + 1],
        wide[..., :rows, : 2 * columns : 2],
        numbers(columns, **options).expand(sizes),
    ]


def products(lefts, rights):
    return [a @ b for a, b in itertools.product(lefts, rights)]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("batch", [(), (3,)], ids=["mm", "bmm"])
def test_factors(gpu, dtype, batch):
    for m, k, n in SIZES:
        torch.compiler.reset()
        lefts, rights = (layouts(*batch, *sizes, dtype=dtype, device=gpu) for sizes in [(m, k), (k, n)])
        assert_matches_eager(products, lefts, rights)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_addends(gpu, dtype):
    options = {"dtype": dtype, "device": gpu}
    for m, k, n in SIZES:
        torch.compiler.reset()
        addends = [numbers(*sizes, **options) for sizes in [(), (1,), (n,), (1, n), (m, 1)]]
        addends += [*layouts(m, n, **options), numbers(n + 1, **options)[1:], numbers(2 * n, **options)[::2]]
        a, b = numbers(m, k, **options), numbers(n, k, **options).T
        assert_matches_eager(lambda addends, a, b: [torch.addmm(c, a, b) for c in addends], addends, a, b)


def test_tf32_only_where_allowed(gpu):
    a, b = torch.randn(2, 256, 256, device=gpu)
    errors = []
    for precision in ("high", "highest"):
        torch.set_float32_matmul_precision(precision)
        errors.append((torch.compile(torch.mm, backend="ferrite")(a, b) - a.double() @ b.double()).abs().max())
    assert errors[1] < 1e-3 < errors[0]


@pytest.mark.parametrize("allowed", [False, (False, False)], ids=["split_in_float32", "unsplit"])
def test_long_sums_stay_in_float32_on_request(gpu, allowed):
    a, b = torch.randn(2, 16, 65536, device=gpu, dtype=torch.bfloat16)
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = allowed
    try:
        got = torch.compile(torch.mm, backend="ferrite")(a, b.T)
    finally:
        torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = True
    torch.testing.assert_close(got.double(), a.double() @ b.double().T, rtol=2**-8, atol=0.1)
