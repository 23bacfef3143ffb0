"""Times matrix products of random shapes and layouts against eager on the CPU, after checking each against float64.

python benchmarks/products.py [DTYPE [COUNT [SEED]]]
"""

import random
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial

import torch

LARGE = (1024, 2048, 4096)
LONGEST_SIDE = 4096


def seconds(*steps: Callable[[], object]) -> list[float]:
    """The best of five rounds for each step, taken in turn."""

    def timed(step: Callable[[], object], calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            step()
        return (time.perf_counter() - start) / calls

    counts = [max(1, int(0.01 / timed(step, 2))) for step in steps]
    rounds = [[timed(step, calls) for step, calls in zip(steps, counts, strict=True)] for _ in range(5)]
    return [*map(min, zip(*rounds, strict=True))]


def matrix(rows: int, columns: int, layout: str, dtype: torch.dtype) -> torch.Tensor:
    return torch.randn(rows, columns).to(dtype) if layout == "N" else torch.randn(columns, rows).to(dtype).T


def measure(m: int, k: int, n: int, layouts: str, dtype: torch.dtype) -> float:
    """Gives eager's time over Ferrite's. Both pay for Dynamo's call."""
    left, right = matrix(m, k, layouts[0], dtype), matrix(k, n, layouts[1], dtype)
    torch.compiler.reset()
    theirs, ours = (
        partial(torch.compile(function, backend=backend, dynamic=False), left, right)
        for function, backend in ((lambda a, b: a.mm(b), "eager"), (lambda a, b: a.mm(b), "ferrite"))
    )
    exact = left.double() @ right.double()
    allowed, error = ((step() - exact).norm().item() for step in (theirs, ours))
    if not error <= 3 * allowed + torch.finfo(dtype).eps * exact.norm().item():
        raise AssertionError(f"the error is {error}, and eager's {allowed}")
    eager, ferrite = seconds(theirs, ours)
    work = 2e-9 * m * k * n
    print(f"{m:6}{k:6}{n:6}{layouts:>8}{work / eager:10.1f}{work / ferrite:10.1f}{eager / ferrite:8.2f}", flush=True)
    return eager / ferrite


def main(dtype_name: str = "float32", count: str = "100", seed: str = "0") -> None:
    dtype, chance = getattr(torch, dtype_name), random.Random(int(seed))
    print(f"{'m':>6}{'k':>6}{'n':>6}{'layouts':>8}{'eager':>10}{'Ferrite':>10}{'ratio':>8}   (GFLOP/s)")
    for side in LARGE:
        measure(side, side, side, "NN", dtype)
    ratios = []
    for _ in range(int(count)):
        m, k, n = (round(LONGEST_SIDE ** chance.random()) for _ in range(3))
        ratios.append(measure(m, k, n, "".join(chance.choices("NT", k=2)), dtype))
    print(f"Random shapes: geometric mean {statistics.geometric_mean(ratios):.2f}, worst {min(ratios):.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
