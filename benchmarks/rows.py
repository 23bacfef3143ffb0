"""Times reductions over rows of many lengths, each as a share of the speed of a copy, after checking it against eager.

python benchmarks/rows.py [cpu|cuda] [NAME...]

A share counts the bytes that must move: each input once and each result once. A sum only reads, and may pass 100%.
"""

import itertools
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F

# For a dynamic length, just above a power of two leaves the most of a tile idle, and just below scatters stores most.
SHORT = (3, 5, 7, 8, 13, 15, 17, 31, 33, 50, 63, 64, 65, 97, 129, 197, 257)
LONG = (520, 768, 1001, 1024, 1025, 4096, 4099, 8192, 8193, 16384, 33001, 50257, 65536, 131072, 131073, 262144)
LENGTHS = SHORT + LONG
INPUT_BYTES = {"cpu": 2**26, "cuda": 2**28}
DTYPES = {"cpu": (torch.float32,), "cuda": (torch.bfloat16, torch.float32)}

Step = Callable[[], Sequence[torch.Tensor]]


@dataclass(frozen=True)
class Operation:
    function: Callable[..., torch.Tensor]
    passes: int  # how often as much as the matrix moves, besides small results
    weights: int = 0
    trains: bool = False


OPERATIONS = {
    "softmax": Operation(lambda x: x.softmax(-1), 2),
    "layer_norm": Operation(lambda x, w, b: F.layer_norm(x, w.shape, w, b), 2, weights=2),
    "rms_norm": Operation(lambda x, w: F.rms_norm(x, w.shape, w), 2, weights=1),
    "layer_norm_train": Operation(lambda x, w, b: F.layer_norm(x, w.shape, w, b), 5, weights=2, trains=True),
    "row_sum": Operation(lambda x: x.sum(-1), 1),
    "column_sum": Operation(lambda x: x.sum(0), 1),
}


def make_step(
    function: Callable[..., torch.Tensor], inputs: Sequence[torch.Tensor], gradient: torch.Tensor | None
) -> Step:
    if gradient is None:
        return lambda: [function(*inputs)]
    leaves = [x.detach().requires_grad_() for x in inputs]
    return lambda: torch.autograd.grad(function(*leaves), leaves, gradient.to(leaves[0].dtype))


def check(results: Sequence[torch.Tensor], eager: Sequence[torch.Tensor], exact: Sequence[torch.Tensor]) -> None:
    """Against float64. Which of two long sums is nearer is luck, so a small error is always allowed."""
    for ours, theirs, wanted in zip(results, eager, exact, strict=True):
        error, allowed = ((x - wanted).norm().item() for x in (ours, theirs))
        if not error <= 2 * allowed + max(torch.finfo(ours.dtype).eps, 1e-5) * wanted.norm().item():
            raise AssertionError(f"the error is {error}, and eager's {allowed}, for a result of {ours.shape}")


def checked_step(
    operation: Operation, compiled: Callable[..., torch.Tensor], data: torch.Tensor, length: int
) -> tuple[Step, int]:
    """Gives the step and its bytes. `data` holds random numbers in two rows, for the input and for its gradient."""
    x, gradient = (row[: len(row) // length * length].view(-1, length).detach() for row in data)
    inputs = [x, *(torch.randn(length).to(x) for _ in range(operation.weights))]
    step_of = partial(make_step, gradient=gradient if operation.trains else None)
    step = step_of(compiled, inputs)
    results = step()
    check(results, step_of(operation.function, inputs)(), step_of(operation.function, [t.double() for t in inputs])())
    return step, operation.passes * x.nbytes + sum(y.nbytes for y in results if y.shape != x.shape)


def seconds(step: Callable[[], object], device: str) -> float:
    """The best of three rounds."""

    def wait() -> None:
        if device == "cuda":
            torch.cuda.synchronize()

    def timed(calls: int) -> float:
        wait()
        start = time.perf_counter()
        for _ in range(calls):
            step()
        wait()
        return (time.perf_counter() - start) / calls

    return min(timed(20 if device == "cuda" else 2) for _ in range(3))


def random_data(device: str, dtype: torch.dtype) -> torch.Tensor:
    return torch.randn(2, INPUT_BYTES[device] // dtype.itemsize, device=device, dtype=dtype)


def copy_speed(device: str) -> float:
    """The best of several, since a processor that has been idle starts slowly."""
    source, target = random_data(device, torch.float32)
    return 2 * INPUT_BYTES[device] / min(seconds(lambda: target.copy_(source), device) for _ in range(5))


def main(device: str = "cpu", *names: str) -> None:
    torch._dynamo.config.recompile_limit = len(LENGTHS)
    copy = copy_speed(device)
    print(f"A copy moves {copy / 1e9:.0f} GB/s. Shares of that, in %, by the length of a row:")
    print(f"{'':34}", *(f"{length:6}" for length in LENGTHS))
    for name, dtype, dynamic in itertools.product(names or OPERATIONS, DTYPES[device], (False, True)):
        operation, data = OPERATIONS[name], random_data(device, dtype)
        torch.compiler.reset()
        compiled = torch.compile(operation.function, backend="ferrite", fullgraph=True, dynamic=dynamic)
        steps = (checked_step(operation, compiled, data, length) for length in LENGTHS)
        shares = [100 * moved / seconds(step, device) / copy for step, moved in steps]
        label = f"{name:17}{str(dtype).removeprefix('torch.'):9}{'dynamic' if dynamic else 'static':8}"
        print(label, *(f"{share:6.0f}" for share in shares), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
