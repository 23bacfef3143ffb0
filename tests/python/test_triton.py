"""The user's own Triton kernels inside a compiled function."""

import pytest
import torch
from torch.library import triton_op, wrap_triton

from comparison import compiled, counting

triton = pytest.importorskip("triton")
tl = triton.language
TensorDescriptor = pytest.importorskip("triton.tools.tensor_descriptor").TensorDescriptor

CALLS = 12


@triton.jit
def scale(x, out, n, factor, shift=3, block: tl.constexpr = 64):
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(out + at, tl.load(x + at, at < n) * factor + shift, at < n)


@triton.jit
def negate(x, out, n, factor, shift=3, block: tl.constexpr = 64):
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(out + at, -tl.load(x + at, at < n) * factor + shift, at < n)


@triton.autotune(
    [triton.Config({"block": 32}, num_warps=1), triton.Config({"block": 256}, num_warps=8)],
    key=["columns"],
    restore_value=["total"],
)
@triton.jit
def add_rows(x, total, columns, pitch, block: tl.constexpr):
    column, row = tl.program_id(0) * block + tl.arange(0, block), tl.program_id(1)
    at = total + row * columns + column
    tl.store(at, tl.load(at, column < columns) + tl.load(x + row * pitch + column, column < columns), column < columns)


@triton.autotune([triton.Config({"block": n, "enable_fp_fusion": False}) for n in (4096, 1)], key=["n"])
@triton.jit
def halve(x, out, n, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(out + at, tl.load(x + at, at < n) / 2, at < n)


@triton.jit
def double_tiles(source, target):
    corner = [tl.program_id(0) * 16, tl.program_id(1) * 32]
    target.store(corner, source.load(corner) * 2)


def scaled(x, factor=2.0, kernel=scale):
    out = torch.empty_like(x)
    kernel[(triton.cdiv(x.numel(), 64),)](x, out, x.numel(), factor)
    return out


def assert_repeats(function, make_inputs, **settings):
    optimized = compiled(function, **settings)
    with counting() as added:
        for _ in range(CALLS):
            inputs = make_inputs()
            copies = [x.clone() for x in inputs]
            torch.testing.assert_close((optimized(*inputs), inputs), (function(*copies), copies))
    return added


def test_a_kernel_is_launched_by_the_bridge_and_replayed(gpu):
    added = assert_repeats(lambda x: scaled(scaled(x.sin()).cos(), 0.5) + 1, lambda: [torch.randn(1000, device=gpu)])
    assert added.externs == {"python:triton"}
    assert added.triton_python_launches == 2
    assert added.cuda_graph_replays >= CALLS // 2
    assert added.cuda_graph_failures == 0


def test_each_class_of_sizes_and_addresses_gets_its_own_code(gpu):
    optimized, data = compiled(scaled, dynamic=True), torch.randn(5000, device=gpu)
    with counting() as added:
        for start, size in [(0, 64), (0, 1024), (0, 1001), (0, 77), (1, 1024), (4, 4096), (3, 333)] * 2:
            x = data[start : start + size].detach()
            torch.testing.assert_close(optimized(x), x * 2 + 3)
    assert added.triton_python_launches == 4


@pytest.mark.parametrize("dynamic", [False, True])
def test_an_autotuned_kernel_writes_to_an_input(gpu, dynamic):
    def accumulate(x, total):
        rows, columns = x.shape
        before = total.amax()
        add_rows[lambda meta: (triton.cdiv(columns, meta["block"]), rows)](x, total, columns, x.stride(0))
        return before

    added = assert_repeats(accumulate, lambda: [torch.randn(5, 700, device=gpu) for _ in range(2)], dynamic=dynamic)
    assert added.triton_python_launches == 1


def test_each_config_has_its_grid_also_if_it_holds_compiler_options(gpu, monkeypatch):
    monkeypatch.setattr(halve, "_bench", lambda *_, config, **__: [config.kwargs["block"]])

    def halved(x):
        out = torch.zeros_like(x)
        halve[lambda meta: (triton.cdiv(x.numel(), meta["block"]),)](x, out, x.numel())
        return out

    assert_repeats(halved, lambda: [torch.randn(300, device=gpu)])


def test_an_operand_that_is_read_later_is_copied(gpu):
    def overwrite(x):
        y = x.sin()
        old = y.clone()
        scale[(2,)](x, y, 70, 2.0, 3, 64)
        return y, old

    assert_repeats(overwrite, lambda: [torch.randn(100, device=gpu)])


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_tma_descriptors(gpu, dtype):
    def doubled(x):
        out = torch.empty_like(x)
        grid = (triton.cdiv(x.shape[0], 16), triton.cdiv(x.shape[1], 32))
        double_tiles[grid](*(TensorDescriptor.from_tensor(each, [16, 32]) for each in (x + 1, out)))
        return out - 1

    added = assert_repeats(doubled, lambda: [torch.randn(50, 72, device=gpu, dtype=dtype)])
    assert added.triton_python_launches == (1 if torch.cuda.get_device_capability()[0] >= 9 else CALLS)


def test_launch_hooks_see_each_launch(gpu):
    optimized, x, seen = compiled(lambda x: scaled(x.sin()).cos()), torch.randn(100, device=gpu), []
    for _ in range(CALLS):
        optimized(x)
    triton.knobs.runtime.launch_enter_hook.add(seen.append)
    try:
        for _ in range(3):
            optimized(x)
    finally:
        triton.knobs.runtime.launch_enter_hook.remove(seen.append)
    assert [each.get()["name"] for each in seen] == ["scale"] * 3


@triton_op("ferrite_test::tripled", mutates_args=())
def tripled(x: torch.Tensor) -> torch.Tensor:
    out = torch.empty_like(x)
    wrap_triton(scale)[(triton.cdiv(x.numel(), 64),)](x, out, x.numel(), 3.0, 0)
    return out


tripled.register_autograd(lambda _, gradient: tripled(gradient.contiguous()))


def test_a_triton_operator_trains(gpu):
    optimized = compiled(lambda x: tripled(x.sin()).cos())
    with counting() as added:
        for _ in range(CALLS):
            x = torch.randn(300, device=gpu, requires_grad=True)
            got, want = (torch.autograd.grad(y.sum(), x) for y in (optimized(x), (3 * x.sin()).cos()))
            torch.testing.assert_close(got, want)
    assert added.triton_python_launches == 2


class Scaled(torch.autograd.Function):
    @staticmethod
    def forward(_, x):
        return scaled(x, 5.0)

    @staticmethod
    def backward(_, gradient):
        return scaled(gradient.contiguous(), 5.0) - 3


def test_an_autograd_function_trains_from_the_cache(gpu):
    for hits in (0, 1):
        torch.compiler.reset()
        x = torch.randn(300, device=gpu, requires_grad=True)
        with counting() as added:
            y = compiled(lambda x: Scaled.apply(x.sin()).cos())(x)
            got, want = (torch.autograd.grad(each.sum(), x) for each in (y, (5 * x.sin() + 3).cos()))
        torch.testing.assert_close(got, want, rtol=1e-4, atol=1e-4)
        assert added.cache_hits == hits


def test_a_kernel_with_a_hook_of_its_own_stays_in_python(gpu, monkeypatch):
    seen = []
    monkeypatch.setattr(negate, "pre_run_hooks", [lambda *_, **__: seen.append(1)])
    assert_repeats(lambda x: scaled(x.sin(), kernel=negate).cos(), lambda: [torch.randn(100, device=gpu)])
    assert len(seen) >= 2 * CALLS


def test_the_cache_key_covers_source_and_constants(gpu):
    x = torch.randn(100, device=gpu)
    for factor, kernel, hits in [(2.0, scale, 0), (2.0, negate, 0), (4.0, scale, 0), (2.0, scale, 1), (2.0, negate, 1)]:
        torch.compiler.reset()
        with counting() as added:
            torch.testing.assert_close(compiled(scaled)(x, factor, kernel), scaled(x, factor, kernel))
        assert (added.cache_hits, added.cache_misses) == (hits, 1 - hits)
