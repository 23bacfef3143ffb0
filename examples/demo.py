"""Times inference with BERT and ResNet-50 in eager PyTorch and in Ferrite, on the GPU if there is one."""

import statistics
import time
from collections.abc import Callable

import torch
from transformers import BertConfig, BertModel, ResNetConfig, ResNetModel

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
BATCH, STEPS = (16, 50) if DEVICE == "cuda" else (1, 10)
ROW = "{:<10} {:>9} {:>11} {:>11} {:>9} {:>9}"


def seconds(model: Callable[[torch.Tensor], object], inputs: torch.Tensor) -> float:
    start = time.perf_counter()
    model(inputs)
    torch.get_device_module(DEVICE).synchronize()
    return time.perf_counter() - start


@torch.no_grad()
def compare(name: str, model: torch.nn.Module, inputs: torch.Tensor) -> None:
    model, inputs = model.to(DEVICE).eval(), inputs.to(DEVICE)
    compiled = torch.compile(model, backend="ferrite")

    expected = model(inputs).last_hidden_state
    first_call = seconds(compiled, inputs)
    error = (compiled(inputs).last_hidden_state - expected).abs().max() / expected.abs().max()

    # The two take turns, so that a change in the machine's load falls on both.
    steps = [(seconds(model, inputs), seconds(compiled, inputs)) for _ in range(STEPS)]
    eager, ferrite = (1000 * statistics.median(times) for times in zip(*steps, strict=True))
    cells = f"{first_call:.1f} s", f"{eager:.2f} ms", f"{ferrite:.2f} ms", f"{eager / ferrite:.2f}x", f"{error:.1e}"
    print(ROW.format(name, *cells), flush=True)


def main() -> None:
    torch.manual_seed(0)
    machine = torch.cuda.get_device_name() if DEVICE == "cuda" else f"{torch.get_num_threads()} CPU threads"
    print(f"torch {torch.__version__}, {machine}, float32, batch {BATCH}, random weights\n")
    print(ROW.format("model", "compile", "eager", "Ferrite", "speed-up", "error"), flush=True)
    bert = BertConfig()
    compare("BERT", BertModel(bert), torch.randint(bert.vocab_size, (BATCH, 128)))
    compare("ResNet-50", ResNetModel(ResNetConfig()), torch.randn(BATCH, 3, 224, 224))
    print("\ncompile: the whole first call, with PyTorch's tracing")
    print("error: the greatest difference from eager, over eager's greatest output")


if __name__ == "__main__":
    main()
