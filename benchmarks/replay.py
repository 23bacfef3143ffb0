"""Times a small transformer with CUDA graph replay and without, under ways of calling that are hard for replay."""

import random
import time
from collections.abc import Callable, Sequence

import torch
from torch import nn

WIDTH = 256
LONGEST = 800


def choose_lengths() -> dict[str, list[int]]:
    chance = random.Random(0)
    return {
        "one length": [64] * 600,
        "8 lengths in turn": [*range(16, 144, 16)] * 75,
        "200 lengths at random": chance.choices(range(2, 202), k=3000),
        "each length three times": [n for n in range(2, LONGEST) for _ in range(3)],
    }


def seconds_for(model: Callable[[torch.Tensor], torch.Tensor], inputs: Sequence[torch.Tensor]) -> float:
    """Includes all recording. Each input lies at a new address, and every output is kept."""
    torch.cuda.synchronize()
    start = time.perf_counter()
    outputs = [model(x) for x in inputs]
    torch.cuda.synchronize()
    del outputs
    return time.perf_counter() - start


@torch.no_grad()
def main() -> None:
    layer = nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, activation=nn.functional.silu, batch_first=True)
    model = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False).to("cuda", torch.bfloat16).eval()
    # cuDNN builds a kernel for each length, which would hide all else.
    torch.backends.cuda.enable_cudnn_sdp(enabled=False)
    print(f"{'Microseconds a call':26}{'plain':>8}{'replay':>8}{'ratio':>8}")
    for name, lengths in choose_lengths().items():
        inputs = [torch.randn(1, n, WIDTH, device="cuda", dtype=torch.bfloat16) for n in lengths]
        torch.compiler.reset()
        plain, replayed = (
            torch.compile(model, backend="ferrite", dynamic=True, options={"cuda_graphs": on}) for on in (False, True)
        )
        seconds_for(plain, inputs)  # the libraries' own first calls
        torch.testing.assert_close(replayed(inputs[0]), plain(inputs[0]), rtol=0, atol=0)
        without, with_replay = (seconds_for(each, inputs) / len(inputs) * 1e6 for each in (plain, replayed))
        print(f"{name:26}{without:8.0f}{with_replay:8.0f}{without / with_replay:8.2f}")


if __name__ == "__main__":
    main()
