"""Replay as CUDA graphs changes nothing that a caller can see."""

import copy
import gc
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from comparison import compiled, counting

CALLS = 12


@pytest.fixture(autouse=True)
def _no_recording_fails(gpu, log):  # noqa: ARG001 - it skips the tests without one
    with counting() as added:
        yield
    assert added.cuda_graph_failures == 0, log


def mlp(gpu):
    return nn.Sequential(
        nn.Linear(32, 64), nn.LayerNorm(64), nn.GELU(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 8)
    ).to(gpu)


def cnn(gpu):
    layers = [nn.Conv2d(4, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Conv2d(8, 8, 3), nn.Conv2d(8, 8, 1), nn.SiLU()]
    return nn.Sequential(*layers, nn.Conv2d(8, 4, 3)).to(gpu)


def transformer(gpu):
    layer = nn.TransformerEncoderLayer(64, 2, 128, dropout=0.0, batch_first=True, activation=F.silu)
    return nn.TransformerEncoder(layer, 2, enable_nested_tensor=False).to(gpu, torch.bfloat16)


MODELS = {mlp: (4, 32), cnn: (2, 4, 12, 12), transformer: (2, 16, 64)}


def input_for(build, model):
    return torch.randn(MODELS[build]).to(next(model.parameters()))


def close(got, want):
    torch.testing.assert_close(got, want, rtol=1e-4, atol=1e-4)


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("build", MODELS)
def test_replays_give_the_bits_of_plain_launches(gpu, build):
    model = build(gpu).eval()
    inputs, optimized = [input_for(build, model) for _ in range(2)], compiled(model)
    with torch.no_grad(), counting() as added:
        first = [optimized(x) for x in inputs]
        later = [optimized(inputs[k % 2].clone()) for k in range(CALLS)]
    assert all(torch.equal(y, first[k % 2]) for k, y in enumerate(later))
    assert added.cuda_graph_replays >= CALLS // 2


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("build", MODELS)
def test_replayed_training_gives_the_same_gradients(gpu, build, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)
    model = build(gpu)
    x, optimized, steps = input_for(build, model), compiled(model), []
    with counting() as added:
        for _ in range(CALLS):
            model.zero_grad()
            y = optimized(x.clone())
            y.square().sum().backward()
            steps.append([y.detach(), *(weight.grad for weight in model.parameters())])
    for step in steps:
        torch.testing.assert_close(step, steps[0])
    assert added.cuda_graph_replays >= CALLS // 2


@torch.no_grad()
@pytest.mark.parametrize(
    ("settings", "replays"),
    [
        ({"mode": "reduce-overhead"}, True),
        ({"options": {"cuda_graphs": False}}, False),
        ({"options": {"triton.cudagraphs": False}}, False),
    ],
)
def test_replay_can_be_turned_off(gpu, settings, replays):
    optimized, x = compiled(mlp(gpu), **settings), torch.randn(4, 32, device=gpu)
    with counting() as added:
        for _ in range(CALLS):
            optimized(x)
    assert (added.cuda_graph_replays > 0) == replays


@torch.no_grad()
def test_a_hundred_kept_outputs_stay_intact(gpu):
    model = mlp(gpu)
    optimized, inputs = compiled(model), [torch.randn(4, 32, device=gpu) for _ in range(100)]
    with counting() as added:
        outputs = [optimized(x) for x in inputs]
    close(outputs, [model(x) for x in inputs])
    assert added.cuda_graph_replays >= 90
    assert added.cuda_graph_recordings <= 2


@torch.no_grad()
@pytest.mark.parametrize("build", [mlp, cnn])
def test_weights_may_change_and_move(gpu, build):
    model = build(gpu).eval().double()
    x, optimized, old = input_for(build, model), compiled(model), []
    with counting() as added:
        for call in range(40):
            for weight in model.parameters():
                weight.data.mul_(1.01)
                if call % 10 == 9:
                    old.append(weight.data)
                    weight.data = weight.data.clone()
                    old[-1].fill_(torch.nan)
            close(optimized(x), model(x))
    assert added.cuda_graph_replays >= 20


@torch.no_grad()
def test_inputs_may_lie_at_any_alignment(gpu):
    model, data = mlp(gpu), torch.randn(200, device=gpu)
    optimized = compiled(lambda x: model(x * 2) + model(x))
    with counting() as added:
        for start in [0, 1, 4, 8, 3] * 8:
            x = data[start : start + 128].view(4, 32).detach()
            close(optimized(x), model(x * 2) + model(x))
    assert added.cuda_graph_replays >= 20


@torch.no_grad()
def test_inputs_may_be_written(gpu):
    model = mlp(gpu)

    def step(state, history, position):
        history[position] = model(state).sum(0)
        state.mul_(0.9).add_(history.mean())
        return model(state)

    def run(function):
        state, history = torch.ones(4, 32, device=gpu), torch.zeros(30, 8, device=gpu)
        return [function(state, history, torch.tensor([k], device=gpu)) for k in range(30)], state, history

    with counting() as added:
        close(run(compiled(step)), run(step))
    assert added.cuda_graph_replays >= 20


def test_random_numbers_advance_and_follow_the_seed(gpu):
    model = mlp(gpu)
    optimized, x = compiled(lambda x: F.dropout(model(x), 0.5)), torch.randn(64, 32, device=gpu)

    def run():
        torch.manual_seed(3)
        steps = []
        for _ in range(CALLS):
            y = optimized(x)
            (gradient,) = torch.autograd.grad(y.sum(), model[-1].bias)
            assert torch.equal(gradient, (y != 0).sum(0) * 2.0)
            steps.append(y.detach())
        return torch.stack(steps)

    with counting() as added:
        first, second = run(), run()
    assert torch.equal(first, second)
    assert len((first == 0).unique(dim=0)) == CALLS
    assert added.cuda_graph_replays >= 2 * CALLS


def test_deterministic_mode_which_fills_new_tensors(gpu):
    model, x = mlp(gpu), torch.randn(512, 32, device=gpu)
    optimized = compiled(model)
    torch.use_deterministic_algorithms(True)
    try:
        with counting() as added:
            steps = []
            for _ in range(30):
                torch.cuda._sleep(2_000_000)  # the host runs ahead
                steps.append(torch.autograd.grad(optimized(x).square().sum(), model.parameters()))
    finally:
        torch.use_deterministic_algorithms(False)
    torch.testing.assert_close(steps, [steps[0]] * len(steps), rtol=0, atol=0)
    assert added.cuda_graph_replays >= 40


def test_attention_with_dropout_runs_between_graphs(gpu):
    layer = nn.TransformerEncoderLayer(64, 2, 128, dropout=0.3, batch_first=True).to(gpu, torch.bfloat16)
    optimized, x = compiled(layer), torch.randn(2, 16, 64, device=gpu, dtype=torch.bfloat16)

    def run():
        torch.manual_seed(3)
        return [torch.autograd.grad(optimized(x)[..., 0].sum(), layer.self_attn.in_proj_weight) for _ in range(CALLS)]

    with counting() as added:
        torch.testing.assert_close(run(), run())
    assert added.cuda_graph_replays >= CALLS


@torch.no_grad()
def test_scalars_on_the_cpu_are_read_afresh(gpu):
    model, x, count = mlp(gpu), torch.randn(4, 32, device=gpu), torch.tensor(0.0)
    optimized = compiled(lambda x, count: model(x / count) * count)
    with counting() as added:
        for _ in range(CALLS):
            count += 1
            close(optimized(x, count), model(x / count) * count)
    assert added.cuda_graph_replays >= CALLS // 2


def test_several_forwards_may_precede_a_backward(gpu):
    model = mlp(gpu)
    optimized = compiled(model)
    with counting() as added:
        for _ in range(CALLS):
            inputs = [torch.randn(4, 32, device=gpu) for _ in range(3)]
            got, want = (sum(run(x).square().sum() for x in inputs) for run in (optimized, model))
            expected = torch.autograd.grad(want, model.parameters())
            for _ in range(2):
                close(torch.autograd.grad(got, model.parameters(), retain_graph=True), expected)
    assert added.cuda_graph_replays >= 3 * CALLS


def test_a_loop_body_is_replayed(gpu):
    weight = torch.randn(16, 16, device=gpu) / 4

    def solve(x):
        def body(count, x):
            return count + 1, ((x @ weight).tanh() @ weight).softmax(-1) + x / 2

        return torch.while_loop(lambda count, _: count < 40, body, (torch.tensor(0, device=gpu), x))[1]

    x = torch.randn(4, 16, device=gpu)
    with counting() as added:
        got = compiled(solve)(x)
    for _ in range(40):
        x = ((x @ weight).tanh() @ weight).softmax(-1) + x / 2
    close(got, x)
    assert added.cuda_graph_replays >= 20


def test_threads_and_streams_call_at_once(gpu):
    model = cnn(gpu).eval().double().requires_grad_(False)
    optimized, done = compiled(model), threading.Event()
    optimized(input_for(cnn, model))
    torch.cuda.synchronize()

    def call(number):
        with torch.cuda.stream(torch.cuda.Stream() if number % 2 else None):
            inputs = [input_for(cnn, model) for _ in range(100)]
            close([optimized(x) for x in inputs], [model(x) for x in inputs])

    def disturb():
        while not done.is_set():
            torch.rand(8, device=gpu)
            torch.cuda.synchronize()

    with ThreadPoolExecutor(7) as pool, counting() as added:
        disturbing = pool.submit(disturb)
        try:
            list(pool.map(call, range(6)))
        finally:
            done.set()
        disturbing.result()
    assert added.cuda_graph_replays >= 400


def test_the_user_may_capture_a_training_step(gpu):
    model, x = mlp(gpu), torch.randn(64, 32, device=gpu)
    optimized = compiled(lambda x: F.dropout(model(x), 0.5))

    def step():
        y = optimized(x)
        return y.detach(), *torch.autograd.grad(y.sum(), model[-1].bias)

    stream, graph, masks = torch.cuda.Stream(), torch.cuda.CUDAGraph(), []
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(CALLS):
            step()
    with torch.cuda.graph(graph, stream=stream):
        y, gradient = step()
    for seed in [1, None, None, 1]:
        if seed is not None:
            torch.manual_seed(seed)
        x.mul_(1.1)
        graph.replay()
        masks.append(y != 0)
        close(y, model(x) * 2 * masks[-1])
        assert torch.equal(gradient, masks[-1].sum(0) * 2.0)
    assert len(torch.stack(masks).unique(dim=0)) == 3
    assert torch.equal(masks[0], masks[-1])


def reserved_for_good():
    gc.collect()
    torch.cuda.empty_cache()
    return torch.cuda.memory_reserved()


@torch.no_grad()
def test_two_hundred_lengths_take_bounded_memory(gpu):
    model = transformer(gpu)
    optimized, lengths = compiled(model, dynamic=True), range(8, 1608, 8)
    data = torch.randn(2 * lengths[-1] * 64, device=gpu, dtype=torch.bfloat16)
    inputs = [data[: 2 * n * 64].view(2, n, 64).detach() for n in lengths]
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.FLASH_ATTENTION), counting() as added:
        first = [optimized(x).sum().item() for x in inputs]
        before, free_before = reserved_for_good(), torch.cuda.mem_get_info()[0]
        for _ in range(20):
            assert [optimized(x).sum().item() for x in inputs] == first
    assert added.cuda_graph_replays >= 1000
    assert reserved_for_good() - before <= 64 * 2**20
    if "PYTEST_XDIST_WORKER" not in os.environ:  # the device's count includes other processes
        assert free_before - torch.cuda.mem_get_info()[0] <= 256 * 2**20


@torch.no_grad()
def test_graphs_of_very_different_sizes_settle_in_one_pool(gpu):
    def deep(x, weight):
        for _ in range(40):
            x = (x @ weight).tanh()
        return x

    optimized, weight = compiled(deep, dynamic=True), torch.randn(64, 64, device=gpu) / 8
    inputs = [torch.randn(rows, 64, device=gpu) for rows in (8, *range(44_000, 101_000, 8000))]
    for _ in range(100):
        for x in inputs:
            optimized(x, weight)
    before = torch.cuda.memory_reserved()
    with counting() as added:
        for x in inputs * 5:
            optimized(x, weight)
    assert (added.cuda_graph_recordings, added.cuda_graph_replays) == (0, 5 * len(inputs))
    assert torch.cuda.memory_reserved() == before


def test_emptying_the_cache_and_dropping_the_function_free_memory(gpu):
    model = mlp(gpu)
    x = torch.randn(2048, 32, device=gpu)
    expected = torch.autograd.grad(model(x).mean(), model.parameters())
    before, optimized = reserved_for_good(), compiled(copy.deepcopy(model))
    with counting() as added:
        for call in range(40):
            close(torch.autograd.grad(optimized(x).mean(), optimized.parameters()), expected)
            if call % 10 == 9:
                torch.cuda.empty_cache()
    assert added.cuda_graph_replays >= 40
    del optimized
    torch.compiler.reset()
    assert reserved_for_good() <= before


@torch.no_grad()
def test_a_changed_flag_is_heeded(gpu, monkeypatch):
    model = nn.Sequential(*(layer for _ in range(3) for layer in (nn.Conv2d(64, 64, 3), nn.Tanh()))).to(gpu)
    x, optimized = torch.randn(2, 64, 16, 16, device=gpu), compiled(model)
    for _ in range(CALLS):
        optimized(x)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    for _ in range(CALLS):
        torch.testing.assert_close(optimized(x), model(x))


@torch.no_grad()
@pytest.mark.parametrize("build", [mlp, cnn])
def test_a_dispatch_mode_sees_the_library_calls(gpu, build):
    model = build(gpu).eval()
    x, optimized, counts = input_for(build, model), compiled(model.forward), []
    for _ in range(CALLS):
        optimized(x)
    for function in (optimized, model):
        with FlopCounterMode(display=False) as counter:
            function(x)
        counts.append(counter.get_total_flops())
    assert counts[0] == counts[1] > 0


@pytest.mark.parametrize(
    ("setting", "replays"), [("expandable_segments:True", True), ("backend:cudaMallocAsync", False)]
)
def test_other_allocator_settings(setting, replays):
    script = """
import torch, ferrite
from torch import nn
model = nn.Sequential(nn.Linear(32, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 8)).cuda()
optimized = torch.compile(model, backend="ferrite")
for call in range(40):
    x = torch.randn(16, 32, device="cuda")
    got = torch.autograd.grad(optimized(x).sum(), model.parameters())
    if call % 10 == 9:
        torch.cuda.empty_cache()
    torch.testing.assert_close(got, torch.autograd.grad(model(x).sum(), model.parameters()), rtol=1e-4, atol=1e-4)
print(ferrite.stats()["cuda_graph_replays"] > 0, ferrite.stats()["cuda_graph_failures"])
"""
    environment = {**os.environ, "PYTORCH_CUDA_ALLOC_CONF": setting}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.split() == [str(replays), "0"]
