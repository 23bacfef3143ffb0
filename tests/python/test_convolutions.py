"""Convolutions that are generated for the CPU."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from comparison import assert_matches_eager, compiled, counting

CONVOLUTIONS = {1: F.conv1d, 2: F.conv2d, 3: F.conv3d}
# Groups, and each one's inputs and outputs.
CHANNELS = [(1, 3, 8), (1, 1, 5), (1, 20, 70), (1, 32, 130), (2, 5, 16), (3, 16, 24), (19, 1, 1), (64, 1, 1), (4, 1, 2)]


@given(st.sampled_from([1, 2, 2, 2, 3]), st.sampled_from(CHANNELS), st.data())
def test_random_convolutions(rank, channels, data):
    torch.compiler.reset()
    groups, fan_in, fan_out = channels
    taps, stride, padding, dilation, spare = (
        data.draw(st.lists(st.integers(*bounds), min_size=rank, max_size=rank))
        for bounds in [(1, 4), (1, 3), (0, 2), (1, 2), (0, 24 // rank)]
    )
    sizes = [(tap - 1) * gap + 1 + more for tap, gap, more in zip(taps, dilation, spare, strict=True)]
    dtype = data.draw(st.sampled_from([torch.float32, torch.float32, torch.bfloat16, torch.float16]))
    x = torch.randn(data.draw(st.integers(1, 3)), groups * fan_in, *sizes, dtype=dtype)
    weight = torch.randn(groups * fan_out, fan_in, *taps, dtype=dtype)
    x, weight = (t.movedim(1, -1).contiguous().movedim(-1, 1) if data.draw(st.booleans()) else t for t in (x, weight))
    bias = torch.randn(groups * fan_out, dtype=dtype) if data.draw(st.booleans()) else None

    def function(x, weight, bias):
        return CONVOLUTIONS[rank](x, weight, bias, stride, padding, dilation, groups).relu()

    optimized = compiled(function, options={"freeze": data.draw(st.booleans())}, dynamic=data.draw(st.booleans()))
    assert_matches_eager(
        function, x, weight, bias, optimized=lambda x, w, b: optimized(x, nn.Parameter(w, requires_grad=False), b)
    )


def test_a_dilation_of_zero_is_refused():
    with pytest.raises(RuntimeError, match="dilation"):
        compiled(lambda x, w: F.conv2d(x, w, dilation=0))(torch.randn(2, 16, 8, 8), torch.randn(16, 16, 3, 3))


@torch.no_grad()
def test_shrunken_dynamic_sizes_are_axes_of_their_own(tmp_path, monkeypatch):
    monkeypatch.setenv("FERRITE_DUMP", str(tmp_path))
    model, x = nn.Conv2d(32, 32, 3, groups=32), torch.randn(2, 32, 12, 12).to(memory_format=torch.channels_last)
    torch.testing.assert_close(compiled(model, dynamic=True)(x), model(x))
    loads = [line for path in tmp_path.rglob("k*.txt") for line in path.read_text().splitlines() if "= load" in line]
    assert loads
    assert not any("/" in line for line in loads)


@pytest.mark.parametrize("groups", [1, 2, 32])
@torch.no_grad()
def test_batch_norm_is_an_epilogue(groups):
    model = nn.Sequential(nn.Conv2d(32, 32, 3, padding=1, groups=groups), nn.BatchNorm2d(32), nn.ReLU()).eval()
    model[1].running_var.uniform_(0.5, 2)
    x = torch.randn(2, 32, 9, 9).to(memory_format=torch.channels_last)
    with counting() as added:
        got = compiled(model)(x)
    torch.testing.assert_close(got, model(x))
    # The others reorder the weight, compute the norm's factors, and pad a depthwise convolution's input.
    assert (added.kernel_launches, added.externs) == (4 if groups == 32 else 3, set())
