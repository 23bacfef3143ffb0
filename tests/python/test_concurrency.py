"""Compiled functions in several threads, and in forked DataLoader workers."""

import copy
import itertools
import os
import subprocess
import sys
import threading
from concurrent.futures import Future

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset

from comparison import assert_as_accurate, counting

THREADS = 4
TIMEOUT = 120

# As in 2.11, where racing first calls can also crash Dynamo, whatever the back end.
RACING = pytest.param(
    "racing",
    marks=pytest.mark.skipif(
        hasattr(torch.fx._symbolic_trace, "_is_fx_tracing_flag"),
        reason="this PyTorch refuses compiled calls while another thread traces",
    ),
)


def compiled(function):
    # In 2.11, `fullgraph` and `dynamic` each flip a global during a call, which overlapping calls leave flipped.
    return torch.compile(function, backend="ferrite")


def in_threads(work):
    """Starts `work(0)`, `work(1)`, ... at once and returns the results. Daemon threads let pytest end after a hang."""
    start, futures = threading.Barrier(THREADS), [Future() for _ in range(THREADS)]

    def run(index):
        start.wait()
        try:
            futures[index].set_result(work(index))
        except BaseException as error:  # noqa: BLE001 - the caller raises it
            futures[index].set_exception(error)

    for index in range(THREADS):
        threading.Thread(target=run, args=[index], daemon=True).start()
    return [future.result(TIMEOUT) for future in futures]


class Network(nn.Module):
    """Has kernels, library calls, and buffers between kernels, which calls must not share."""

    def __init__(self):
        super().__init__()
        self.up, self.norm, self.down = nn.Linear(48, 160), nn.LayerNorm(160), nn.Linear(160, 48)

    def forward(self, x):
        hidden = self.norm(F.gelu(self.up(x)))
        return x + self.down(hidden.softmax(0).cumsum(1) - hidden.mean(0))


def infer(forward, _model, x):
    with torch.no_grad():
        return forward(x)


def differentiate(forward, model, x):
    gradients = torch.autograd.grad(forward(x).square().mean(), [*model.parameters()])
    return torch.cat([g.flatten() for g in gradients])


@pytest.mark.parametrize("first_call", ["alone", RACING])
@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("step", [infer, differentiate])
def test_threads_share_a_compiled_model(step, dynamic, first_call, device):
    model = Network().to(device)
    optimized, exact = compiled(model), copy.deepcopy(model).double()
    # Odd and even sizes need different variants of a kernel, which are built when first needed.
    rows = [[200 + (37 * thread + 11 * call) * dynamic for call in range(20)] for thread in range(THREADS)]
    batches = [[torch.randn(count, 48, device=device) for count in own] for own in rows]
    if dynamic:
        for x in itertools.chain(*batches):
            torch._dynamo.mark_dynamic(x, 0)

    with counting() as added:
        if first_call == "alone":
            step(optimized, model, batches[0][0])
        results = in_threads(lambda index: [step(optimized, model, x) for x in batches[index]])
    assert added.graphs > 0
    for own, inputs in zip(results, batches, strict=True):
        assert all(torch.equal(got, step(optimized, model, x)) for got, x in zip(own, inputs, strict=True))
        eager = [step(model, model, x) for x in inputs]
        assert_as_accurate(*map(torch.cat, (own, eager, [step(exact, exact, x.double()) for x in inputs])))


def test_threads_write_to_their_own_inputs(device):
    @compiled
    def record(log, position, value):
        log.index_copy_(0, position, value.expand(1, 64) + position)
        position += 1

    def work(index):
        log, position = torch.zeros(200, 64, device=device), torch.zeros(1, dtype=torch.long, device=device)
        for _ in log:
            record(log, position, torch.tensor(1000.0 * index, device=device))
        return log

    work(0)
    for index, log in enumerate(in_threads(work)):
        assert torch.equal(log, (1000.0 * index + torch.arange(200, device=device))[:, None].expand_as(log))


def test_threads_draw_different_random_numbers(device):
    draw, x = compiled(lambda x: x + torch.rand_like(x)), torch.zeros(4096, device=device)
    draw(x)
    draws = torch.stack([each for own in in_threads(lambda _: [draw(x) for _ in range(100)]) for each in own])
    assert len(draws.unique(dim=0)) == len(draws)


def test_an_error_stays_in_its_thread():
    look_up, table = compiled(lambda table, ids: table[ids] * 2), torch.randn(50, 64)

    def work(index):
        ids = torch.randint(50, (2000,))
        if index == 0:
            ids[-1] = 50
        for _ in range(100):
            if index == 0:
                with pytest.raises(IndexError):
                    look_up(table, ids)
            else:
                assert torch.equal(look_up(table, ids), table[ids] * 2)

    work(1)
    in_threads(work)


def standardize(image):
    return ((image - image.mean((1, 2), keepdim=True)) / image.std()).flip(2).tanh()


def sharpen(image):
    return (2 * image - F.avg_pool2d(image, 3, stride=1, padding=1)).clamp(-1, 1)


class Images(Dataset):
    """Each item is an image, its transforms, and how many graphs they made the worker compile."""

    def __init__(self, transforms):
        self.transforms = transforms

    def __len__(self):
        return 6

    def __getitem__(self, index):
        # Large enough for kernels to use the thread pool.
        image = torch.randn(3, 320, 320, generator=torch.Generator().manual_seed(index))
        with counting() as added:
            return image, [transform(image) for transform in self.transforms], added


def load_in_forked_workers(parent):
    """`parent` says whether this process compiles and runs `standardize` before it forks."""
    functions = standardize, sharpen
    images = Images([compiled(function) for function in functions])
    # Dynamo compiles once for each number of threads, and a worker has one.
    for threads in (1, 4):
        torch.set_num_threads(threads)
        if parent == "compiled":
            images.transforms[0](torch.randn(3, 320, 320))
    loader = DataLoader(images, batch_size=None, num_workers=2, multiprocessing_context="fork", timeout=TIMEOUT)
    items = [*loader]

    # Each worker compiles, at its first item, what it did not inherit.
    assert [added.graphs for *_, added in items] == [2 if parent == "idle" else 1] * 2 + [0] * 4
    for image, results, _ in items:
        for function, transform, got in zip(functions, images.transforms, results, strict=True):
            assert_as_accurate(got, function(image), function(image.double()))
            assert torch.equal(got, transform(image))


@pytest.mark.parametrize("parent", ["idle", "compiled"])
def test_forked_workers_run_and_compile(parent):
    # A new process has a known past: no earlier compile, no thread pool, and no CUDA, which does not survive a fork.
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    subprocess.run([sys.executable, __file__, parent], env=environment, timeout=2 * TIMEOUT, check=True)


if __name__ == "__main__":
    load_in_forked_workers(sys.argv[1])
