"""Weights as constants, and as anything but."""

import copy
import gc
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn

from comparison import compiled, counting

FREEZE = {"options": {"freeze": True}}


@pytest.fixture(autouse=True)
def _without_gradients():
    with torch.no_grad():
        yield


def make_model():
    model = nn.Sequential(nn.Conv2d(16, 24, 3), nn.BatchNorm2d(24), nn.ReLU(), nn.Flatten(), nn.Linear(384, 70))
    model[1].running_mean.normal_()
    return model.eval()


def images(count=3):
    return torch.randn(count, 16, 6, 6)


def test_without_freezing_every_change_is_seen():
    model, x = make_model(), images()
    optimized = compiled(model)
    for weight in [*model.parameters(), model[1].running_mean]:
        torch.testing.assert_close(optimized(x), model(x))
        weight.data.mul_(0.5)
    torch.testing.assert_close(optimized(x), model(x))


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("dynamic", [False, True])
def test_frozen_weights_are_folded_once(dynamic):
    model, x = make_model(), images()
    optimized, expected = compiled(model, dynamic=dynamic, **FREEZE), model(x)
    torch.testing.assert_close(optimized(x), expected)
    for weight in (model[0].weight, model[4].weight):
        weight.data[1:].zero_()
    torch.testing.assert_close(optimized(x), expected)


def test_a_change_that_pytorch_counts_folds_anew():
    model, x = make_model(), images()
    optimized = compiled(model, **FREEZE)
    optimized(x)
    model.load_state_dict(make_model().state_dict())
    torch.testing.assert_close(optimized(x), model(x))
    model[4].weight = nn.Parameter(torch.randn(70, 384) / 20)
    torch.testing.assert_close(optimized(x), model(x))
    model[0].weight.data = torch.randn(24, 16, 3, 3) / 12
    torch.testing.assert_close(optimized(x), model(x))


def test_writes_that_count_no_version_fold_anew():
    model, x = make_model(), images()
    optimized = compiled(model, **FREEZE)
    optimized(x)
    model.train()(images(20))
    torch.testing.assert_close(optimized.eval()(x), model(x))
    model[4].weight.grad = torch.randn(70, 384)
    torch.optim.Adam([model[4].weight], fused=True).step()
    torch.testing.assert_close(optimized(x), model(x))
    for _ in range(6):
        for _ in range(2):
            model[4].weight.data = torch.cat([model[4].weight[:1], torch.randn(69, 384) / 20])
        torch.testing.assert_close(optimized(x), model(x))


def test_one_graph_serves_several_modules():
    optimized, x = compiled(lambda model, x: model(x), **FREEZE), images()
    with counting() as added:
        for _ in range(4):
            models = [make_model(), make_model()]
            for model in models * 2:
                torch.testing.assert_close(optimized(model, x), model(x))
            gc.collect()
    assert added.graphs == 1


def test_the_cache_holds_no_weights_and_tells_frozen_graphs_apart():
    for settings, hits in [(FREEZE, 0), (FREEZE, 1), ({}, 0)]:
        torch.compiler.reset()
        model, x = make_model(), images()
        with counting() as added:
            torch.testing.assert_close(compiled(model, **settings)(x), model(x))
        assert added.cache_hits == hits


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(20, 20) / 5)
        self.register_buffer("state", torch.randn(20, 20))

    def forward(self, x):
        self.state.copy_((self.state @ self.weight).tanh())
        return x @ self.state.T, self.weight.exp(), self.weight.T, torch.zeros(3)


@pytest.mark.usefixtures("route")
def test_written_buffers_change_and_results_are_the_callers():
    model, x = Counter(), torch.randn(5, 20)
    twin, optimized = copy.deepcopy(model), compiled(model, **FREEZE)
    for _ in range(3):
        got = optimized(x)
        torch.testing.assert_close(got, twin(x))
        got[1].zero_()
        got[3].fill_(1)


def test_training_is_not_frozen():
    model, x = nn.Linear(20, 30), torch.randn(4, 20)
    optimized = compiled(model, **FREEZE)
    with torch.enable_grad():
        for _ in range(2):
            torch.testing.assert_close(
                *(torch.autograd.grad(f(x).sin().sum(), model.weight) for f in (optimized, model))
            )
            model.weight.data.mul_(2)


def test_threads_share_the_folded_weights():
    model, x = make_model(), images()
    optimized = torch.no_grad()(compiled(model, **FREEZE))
    optimized(x)
    model[0].weight.mul_(2)
    with ThreadPoolExecutor(4) as pool:
        torch.testing.assert_close([*pool.map(optimized, [x] * 16)], [model(x)] * 16)
