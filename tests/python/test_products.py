"""Matrix products in each layout that the libraries and the generated kernels tell apart."""

import itertools
import os
import subprocess
import sys

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from comparison import assert_matches_eager, compiled, counting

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
def test_factors(device, dtype, batch):
    for m, k, n in SIZES:
        torch.compiler.reset()
        lefts, rights = (layouts(*batch, *sizes, dtype=dtype, device=device) for sizes in [(m, k), (k, n)])
        assert_matches_eager(products, lefts, rights)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_addends(device, dtype):
    options = {"dtype": dtype, "device": device}
    for m, k, n in SIZES:
        torch.compiler.reset()
        addends = [numbers(*sizes, **options) for sizes in [(), (1,), (n,), (1, n), (m, 1)]]
        addends += [*layouts(m, n, **options), numbers(n + 1, **options)[1:], numbers(2 * n, **options)[::2]]
        a, b = numbers(m, k, **options), numbers(n, k, **options).T
        assert_matches_eager(lambda addends, a, b: [torch.addmm(c, a, b) for c in addends], addends, a, b)


SIDES = st.integers(2, 20) | st.integers(21, 300)
EPILOGUES = [
    lambda y: y,
    lambda y: F.gelu(y + y[0]),
    lambda y: y.mT.contiguous(),
    lambda y: (y, y.relu().double()),
    lambda y: y.softmax(-1),
]


@given(SIDES, SIDES | st.integers(700, 5000), SIDES, st.sampled_from([torch.float32, torch.bfloat16]), st.data())
def test_random_products_on_the_cpu(m, k, n, dtype, data):
    torch.compiler.reset()
    batch = data.draw(st.sampled_from([(), (), (3,)]))
    a, b = (layouts(*batch, *sizes, dtype=dtype)[data.draw(st.integers(0, 4))] / 8 for sizes in [(m, k), (k, n)])
    epilogue = data.draw(st.sampled_from(EPILOGUES))

    def function(a, b):
        return epilogue(a @ b)

    assert_matches_eager(function, a, b, optimized=compiled(function, dynamic=data.draw(st.booleans())))


@pytest.mark.parametrize("rows", [1, 5, 70])
def test_a_layer_is_one_kernel_on_the_cpu(rows):
    x, weight, bias, skipped = torch.randn(rows, 96), torch.randn(80, 96), torch.randn(80), torch.randn(rows, 80)
    added = assert_matches_eager(lambda x, w, b, s: F.silu(F.linear(x, w, b)) + s, x, weight, bias, skipped)
    assert (added.kernel_launches, added.externs) == (1, set())


@pytest.mark.parametrize("rows", [1, 70])
@pytest.mark.parametrize(
    "function",
    [
        lambda x, weight, scales: F.linear(x, weight.to(x.dtype)) * scales,
        lambda x, weight, scales: F.linear(x, (weight.to(x.dtype) - 3) * scales[:, None]),
        lambda x, weight, scales: F.linear(x, (weight.view(80, 4, 32) * scales.view(20, 4, 1)[0]).flatten(1)),
    ],
    ids=["scaled_after", "zero_point", "groups"],
)
def test_int8_weights_are_dequantised_inside_the_product(function, rows, tmp_path, monkeypatch):
    monkeypatch.setenv("FERRITE_DUMP", str(tmp_path))
    weight = torch.randint(-128, 128, (80, 128), dtype=torch.int8)
    assert_matches_eager(function, torch.randn(rows, 128), weight, torch.rand(80))
    (kernel,) = [text for path in tmp_path.rglob("k*.txt") if "reduce fma" in (text := path.read_text())]
    assert "i8 = load" in kernel


@pytest.mark.parametrize("rows", [1, 70])
def test_pytorchs_product_with_int8_weights(rows):
    x, weight, scales = torch.randn(rows, 128), torch.randint(-128, 128, (80, 128), dtype=torch.int8), torch.rand(80)
    with counting() as added:
        got = compiled(lambda x, w, s: torch._weight_int8pack_mm(x, w, s).relu())(x, weight, scales)
    torch.testing.assert_close(got, (x.double() @ weight.double().T * scales).float().relu(), rtol=1e-4, atol=1e-3)
    assert (added.kernel_launches, added.externs) == (1, set())


def test_one_compilation_serves_few_and_many_rows():
    optimized, weight = compiled(F.linear), torch.randn(100, 900)
    with counting() as added:
        for rows in (40, 2, 8, 9, 17, 333):
            x = torch.randn(rows, 900)
            torch._dynamo.mark_dynamic(x, 0)
            torch.testing.assert_close(optimized(x, weight), F.linear(x, weight), rtol=1e-4, atol=1e-3)
    assert added.graphs == 1


def test_special_values_stay_in_their_rows_and_columns():
    a, b = torch.randn(37, 45), torch.randn(45, 21)
    a[3, 44], a[36, 0], b[7, 20] = torch.inf, torch.nan, -torch.inf
    for rows in (4, 37):
        assert_matches_eager(products, [a[:rows]], [b, b.T.contiguous().T])


def test_the_number_of_threads_changes_no_bit():
    optimized, threads, results = compiled(products), torch.get_num_threads(), []
    lefts, rights = [torch.randn(m, 9000) for m in (3, 200)], [torch.randn(9000, 90), torch.randn(90, 9000).T]
    try:
        for count in (1, 2, 7):
            torch.set_num_threads(count)
            results.append(optimized(lefts, rights))
    finally:
        torch.set_num_threads(threads)
    torch.testing.assert_close(results[1:], results[:2], rtol=0, atol=0)


@pytest.mark.skipif(torch.backends.cpu.get_cpu_capability() != "AVX512", reason="there is nothing to cap")
def test_pytorchs_cap_on_the_instruction_set_holds_for_ferrite():
    program = """
import torch
from ferrite._compiler import TARGETS
model = torch.nn.Sequential(torch.nn.Conv2d(20, 40, 3), torch.nn.GELU(), torch.nn.Linear(10, 50))
x = torch.randn(2, 20, 12, 12)
torch.testing.assert_close(torch.compile(model, backend="ferrite")(x), model(x))
assert TARGETS.describe(None) == "avx2"
"""
    subprocess.run([sys.executable, "-c", program], env=os.environ | {"ATEN_CPU_CAPABILITY": "avx2"}, check=True)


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
