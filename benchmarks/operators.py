"""Times single operators in eager PyTorch and in Ferrite, so that no lowering is slower than the call that it replaces.

python benchmarks/operators.py [cpu|cuda] [NAME...]
"""

import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F

Case = tuple[Callable[..., Any], Sequence[torch.Tensor]]


def make_cases(batch: int) -> dict[str, Case]:
    """An input that requires a gradient adds the backward pass."""
    rows = torch.randn(128 * batch, 1024)
    image = torch.randn(batch, 64, 56, 56)
    last = image.contiguous(memory_format=torch.channels_last)
    learnt, learnt_last, weight = (x.clone().requires_grad_() for x in (image, last, torch.randn(64)))
    picks, whole = torch.randint(1024, rows.shape), torch.randint(1, 1000, rows.shape)
    tokens, cache = torch.randint(999, [len(rows)]), torch.randn(batch, 8, 1024, 64)
    return {
        "cumsum_rows": (lambda x: x.cumsum(1), [rows]),
        "cumsum_columns": (lambda x: x.cumsum(0), [rows]),
        "cumsum_line": (lambda x: x.flatten().cumsum(0), [rows]),
        "cummax": (lambda x: x.cummax(1), [rows]),
        "argmax_rows": (lambda x: x.argmax(1), [rows]),
        "argmax_columns": (lambda x: x.argmax(0), [rows]),
        "var": (lambda x: x.var(1), [rows]),
        "norm": (lambda x: x.norm(dim=1), [rows]),
        "logsumexp": (lambda x: x.logsumexp(1), [rows]),
        "gather": (lambda x, at: x.gather(1, at), [rows, picks]),
        "scatter_add": (lambda x, at: torch.zeros_like(x).scatter_add(1, at, x), [rows, picks]),
        "index_add": (lambda x, at: x.new_zeros(999, 1024).index_add(0, at, x), [rows, tokens]),
        "embedding_train": (lambda w, at: F.embedding(at, w), [torch.randn(999, 1024, requires_grad=True), tokens]),
        "cache_update": (lambda c, at: c.index_copy_(2, at[:1], c[:, :, :1] * 2)[0, 0, 0] + 1, [cache, tokens]),
        "floor_divide": (lambda x: x // 7, [whole]),
        "remainder": (lambda x: 1000 % x, [whole]),
        "roll": (lambda x: x.roll(3, 1), [rows]),
        "flip": (lambda x: x.flip(1), [rows]),
        "repeat": (lambda x: x.repeat(1, 2), [rows]),
        "tril": (lambda x: x.tril(), [rows]),
        "asinh": (torch.asinh, [rows]),
        "digamma": (torch.digamma, [rows]),
        "mish": (F.mish, [rows]),
        "randn": (torch.randn_like, [rows]),
        "randint": (lambda x: torch.randint_like(x, 10), [whole]),
        "float8": (lambda x: x.to(torch.float8_e4m3fn), [rows]),
        "reflect_pad_train": (lambda x: F.pad(x, (1, 1, 1, 1), mode="reflect"), [learnt]),
        "pixel_shuffle": (lambda x: F.pixel_shuffle(x, 2), [image]),
        "max_pool_train": (lambda x: F.max_pool2d(x, 3, 2, 1), [learnt]),
        "max_pool_last_train": (lambda x: F.max_pool2d(x, 3, 2, 1), [learnt_last]),
        "avg_pool_train": (lambda x: F.avg_pool2d(x, 2), [learnt]),
        "avg_pool_last_train": (lambda x: F.avg_pool2d(x, 3, 1, 1), [learnt_last]),
        "adaptive_pool_train": (lambda x: F.adaptive_avg_pool2d(x, 6), [learnt]),
        "nearest_train": (lambda x: F.interpolate(x, scale_factor=2.0), [learnt]),
        "nearest_odd": (lambda x: F.interpolate(x, (75, 75)), [image]),
        "bilinear": (lambda x: F.interpolate(x, scale_factor=2.0, mode="bilinear"), [image]),
        "bilinear_last": (lambda x: F.interpolate(x, scale_factor=2.0, mode="bilinear"), [last]),
        "bicubic": (lambda x: F.interpolate(x, (75, 75), mode="bicubic"), [image]),
        "batch_norm_train": (lambda x, w: F.batch_norm(x, None, None, w, w, training=True), [learnt, weight]),
        "batch_norm_last_train": (lambda x, w: F.batch_norm(x, None, None, w, w, training=True), [learnt_last, weight]),
    }


def milliseconds(function: Callable[..., Any], inputs: Sequence[torch.Tensor]) -> float:
    """The best of five rounds."""
    learnt = [x for x in inputs if x.requires_grad]
    first = function(*inputs)
    gradient = torch.ones_like(first) if learnt else None

    def timed(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            result = function(*inputs)
            if learnt:
                torch.autograd.grad(result, learnt, gradient)
        if inputs[0].is_cuda:
            torch.cuda.synchronize()
        return 1000 * (time.perf_counter() - start) / calls

    timed(1)
    return min(timed(5) for _ in range(5))


def main(device: str = "cpu", *names: str) -> None:
    with torch.device(device):
        cases = make_cases(8 if device == "cpu" else 256)
    print(f"{'':24}{'eager, ms':>10}{'Ferrite':>10}{'speed-up':>10}")
    for name in names or cases:
        function, inputs = cases[name]
        torch.compiler.reset()
        eager = milliseconds(function, inputs)
        ours = milliseconds(torch.compile(function, backend="ferrite", fullgraph=True), inputs)
        print(f"{name:24}{eager:10.3f}{ours:10.3f}{eager / ours:9.2f}x", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
