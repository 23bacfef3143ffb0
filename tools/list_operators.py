"""Prints docs/operators.md, from the table of lowerings."""

import textwrap
from collections import defaultdict

from ferrite._native import bridge

INTRODUCTION = """\
# Operators

`make docs` generates this page from the table of lowerings.

A *fused* operator becomes part of generated kernels. Any other is an *extern* call of PyTorch's own kernel, with no
Python in between, so every graph compiles. `ferrite.stats()["extern_ops"]` lists those in your graphs. PyTorch breaks
composite operators such as `linear` and `cross_entropy` into the ones below before Ferrite sees them.

## Extern
"""

# Those of Core ATen are all here.
EXTERN = {
    "Sorting and selection": "sort topk kthvalue median mode searchsorted _unique2 randperm",
    "Results whose size or value the host must know": "nonzero masked_select _local_scalar_dense resize_",
    "Fourier transforms, factorisations": "_fft_c2c _fft_c2r _fft_r2c linalg_cholesky_ex linalg_qr _linalg_svd",
    "Library kernels": "_embedding_bag _pdist_forward grid_sampler_2d",
    "Gradients of resizes, but for nearest ones by a power of two": "upsample_bilinear2d_backward",
    "Rare functions": "erfinv i0 igamma logcumsumexp polygamma",
    "Views that PyTorch makes, with no copy": "as_strided",
    "Lists of tensors": "_foreach_max _foreach_norm",
    "Forms that tracing replaces": "_native_batch_norm_legit",
}

CASES = """\
So are attention, all operators on sparse, quantised or complex tensors, and these cases of fused operators:

- Matrix products and convolutions that are not [generated](usage.md#on-the-cpu), on buffers that Ferrite lays out.
- Euclidean `cdist`.
- Operands or results that are known to be empty, and results in pinned memory.
- On float8 tensors, everything but casts from and to `float8_e4m3fn` and `float8_e5m2`.
- `cat` and `stack` of more than 8 tensors.
- Indexing by a boolean mask, other than assigning one value.
- On a GPU, `embedding_dense_backward` and `index_put` with `accumulate=True` on floats, which eager adds up in a fixed
  order. Under `torch.use_deterministic_algorithms`, every scatter whose result would depend on the order of threads.
- On a GPU, `cumsum` and `cumprod` in half precision, which eager rounds at each step.
- A random operator with a `generator`, and all of them under `eager_rng`.
- A resize by a fractional scale factor that may leave a size as it is or double it.
- Arguments that eager refuses, so that the error is eager's.

## Fused

A name stands for all overloads that compute a new tensor. In-place forms arrive as those."""


def listed(names: list[str]) -> str:
    return textwrap.fill(", ".join(f"`{name}`" for name in names), 120, break_on_hyphens=False)


def page() -> str:
    families = defaultdict(set)
    for name, family in bridge.lowered_operators().items():
        families[family].add(name.removeprefix("aten::").partition(".")[0])
    rows = (f"| {kind} | `{'`, `'.join(names.split())}` |" for kind, names in EXTERN.items())
    table = "\n".join(["| Kind | For example |", "|---|---|", *rows])
    sections = (
        f"### {family}\n\n{listed(sorted(names, key=lambda name: ('::' in name, name.lstrip('_'), name)))}"
        for family, names in sorted(families.items())
    )
    return "\n\n".join([INTRODUCTION.rstrip(), table, CASES, *sections])


if __name__ == "__main__":
    print(page())
