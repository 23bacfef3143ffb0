"""Runs a function in eager and in Ferrite, and compares all that a caller can see."""

import itertools
from collections import Counter
from contextlib import contextmanager
from types import SimpleNamespace

import torch
from torch.utils import _pytree as pytree

import ferrite


def compiled(function, **settings):
    return torch.compile(function, backend="ferrite", **{"fullgraph": True, **settings})


@contextmanager
def counting():
    """Gives what the block added to ferrite.stats(), with operators by their bare names."""
    before, added = ferrite.stats(), SimpleNamespace()
    yield added
    after = ferrite.stats()
    for name in after.keys() - {"extern_ops", "compile_seconds"}:
        setattr(added, name, after[name] - before[name])
    calls = Counter(after["extern_ops"]) - Counter(before["extern_ops"])
    added.externs = {name.removeprefix("aten::").partition(".")[0] for name in calls}


def observe(function, inputs, *, in_float64=False):
    """Returns the outputs, the inputs afterwards, and the gradients."""

    def private(x):
        dtype = torch.float64 if in_float64 and x.is_floating_point() else x.dtype
        storage = x.detach().as_strided([x.untyped_storage().nbytes() // x.itemsize], [1], 0).to(dtype, copy=True)
        return storage.as_strided(x.shape, x.stride(), x.storage_offset()).detach().requires_grad_(x.requires_grad)

    inputs = pytree.tree_map_only(torch.Tensor, private, inputs)
    tensors = [x for x in inputs if isinstance(x, torch.Tensor)]
    outputs = [y for y in pytree.tree_leaves(function(*inputs)) if y is not None]
    tracked = [y for y in outputs if y.requires_grad]
    gradients = []
    if tracked:
        source = torch.Generator().manual_seed(1)
        seeds = [torch.randn(y.shape, generator=source).bfloat16().to(y) for y in tracked]
        gradients = torch.autograd.grad(tracked, [x for x in tensors if x.requires_grad], seeds, materialize_grads=True)
    return outputs, tensors, gradients


def significant_strides(x):
    return [stride for size, stride in zip(x.shape, x.stride(), strict=True) if size > 1 and x.numel()]


def aliases(observed):
    """The pairs of outputs and inputs that share a storage, with the distance between them."""
    tensors = [x for x in (*observed[0], *observed[1]) if x.numel()]
    return [
        (i, k, a.data_ptr() - b.data_ptr())
        for (i, a), (k, b) in itertools.combinations(enumerate(tensors), 2)
        if a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr()
    ]


def assert_as_accurate(got, eager, exact):
    """The contract: against float64, an error of at most about twice eager's. Special values must be the same."""
    assert (got.dtype, got.shape, got.device) == (eager.dtype, eager.shape, eager.device)
    if not got.is_floating_point():
        assert torch.equal(got, eager)
        return
    finite = eager.isfinite()
    torch.testing.assert_close(got[~finite], eager[~finite], equal_nan=True)
    reference = exact[finite].double()
    error, eager_error = ((x[finite].double() - reference).norm() for x in (got, eager))
    # Eager may be exact by luck, or be the reference itself, so a few roundings are always allowed.
    assert error <= 2 * eager_error + 4 * torch.finfo(got.dtype).eps * reference.norm()


def assert_matches_eager(function, *inputs, optimized=None):
    """Returns what compiling added to the counters."""
    with counting() as added:
        got = observe(compiled(function) if optimized is None else optimized, inputs)
    eager, exact = observe(function, inputs), observe(function, inputs, in_float64=True)
    assert [*map(significant_strides, got[0])] == [*map(significant_strides, eager[0])]
    for each in zip(*map(pytree.tree_leaves, (got, eager, exact)), strict=True):
        assert_as_accurate(*(x.detach() for x in each))
    return added
