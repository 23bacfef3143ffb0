"""Times BERT and ResNet-50 with frozen weights on the CPU: Ferrite, Inductor, ONNX Runtime and OpenVINO, in float32.

pip install transformers onnxscript onnxruntime openvino
python benchmarks/frozen.py [NAME...]
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnxruntime
import openvino
import torch
import transformers
from torch import nn

Step = Callable[[], Any]
BATCHES = (1, 8)
ROUNDS = 9


class LastState(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: torch.Tensor) -> Any:
        return self.model(x).last_hidden_state


def make(name: str, batch: int) -> tuple[nn.Module, torch.Tensor]:
    if name == "bert":
        return LastState(transformers.BertModel(transformers.BertConfig())), torch.randint(30000, (batch, 128))
    return LastState(transformers.ResNetModel(transformers.ResNetConfig())), torch.randn(batch, 3, 224, 224)


def contenders(model: nn.Module, x: torch.Tensor, path: Path) -> dict[str, Step]:
    torch.onnx.export(model, (x,), path, input_names=["x"], verbose=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(path, options)
    # It would take bfloat16 where the processor has it.
    request = openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"}).create_infer_request()
    ferrite = torch.compile(model.forward, backend="ferrite", options={"freeze": True})
    ferrite(x)
    with torch._inductor.config.patch(freezing=True):
        inductor = torch.compile(model)
        inductor(x)
    return {
        "Ferrite": lambda: ferrite(x),
        "Inductor": lambda: inductor(x),
        "ONNX Runtime": lambda: session.run(None, {"x": x.numpy()})[0],
        "OpenVINO": lambda: request.infer([x.numpy()])[0],
    }


def milliseconds(step: Step) -> float:
    time.sleep(0.1)  # until the last contender's threads have stopped spinning
    step()
    calls, start = 0, time.perf_counter()
    while (passed := time.perf_counter() - start) < 0.3:
        step()
        calls += 1
    return 1e3 * passed / calls


@torch.no_grad()
def main(*names: str) -> None:
    for name in names or ("bert", "resnet50"):
        for batch in BATCHES:
            torch.compiler.reset()
            model, x = make(name, batch)
            expected = model.eval()(x)
            with tempfile.TemporaryDirectory() as folder:
                steps = contenders(model, x, Path(folder, "model.onnx"))
            for each, step in steps.items():
                if not (torch.as_tensor(step()) - expected).norm() <= 1e-4 * expected.norm():
                    raise AssertionError(f"{each} gives a wrong result")
            rounds = [[*map(milliseconds, steps.values())] for _ in range(ROUNDS)]
            times = map(statistics.median, zip(*rounds, strict=True))
            cells = (f"{each} {ms:.1f} ms" for each, ms in zip(steps, times, strict=True))
            print(f"{name}, batch {batch}:", ", ".join(cells), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
