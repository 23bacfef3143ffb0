"""A pointwise `associative_scan` as a loop over whole tensors, after Hillis and Steele.

Each round combines every row with the one at a distance, which then doubles. So a result is rounded as few times as in
eager's tree, and any length takes a logarithmic number of launches.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch.fx import GraphModule
from torch.fx.experimental.proxy_tensor import make_fx


def doubling_loop(
    combine: GraphModule, xs: Sequence[Any], others: Sequence[Any]
) -> tuple[list[GraphModule], torch.Tensor, torch.Tensor]:
    """Returns the condition and the body, which carry the distance and `xs`; the first distance; and its fake."""
    count = len(xs)

    def condition(distance: torch.Tensor, first: torch.Tensor, *_: Any) -> torch.Tensor:
        return distance < first.shape[0]

    def body(distance: torch.Tensor, *given: Any) -> list[torch.Tensor]:
        later, rest = given[:count], given[count:]
        rows = torch.arange(later[0].shape[0], device=later[0].device) - distance
        earlier = [x.index_select(0, rows.clamp(min=0)) for x in later]
        combined = torch.vmap(lambda *each: combine(*each, *rest))(*earlier, *later)
        chosen = (
            torch.ops.aten.copy(x, torch.where((rows >= 0)[(..., *[None] * (x.dim() - 1))], y, x))
            for x, y in zip(later, combined, strict=True)
        )
        return [distance * 2, *chosen]

    with torch._subclasses.fake_tensor.unset_fake_temporarily():
        start = torch.ones((), dtype=torch.int64, device="cpu")
    with xs[0].fake_mode, enable_python_dispatcher(), torch.no_grad():
        distance = torch.empty((), dtype=torch.int64, device="cpu")
        carried = [torch.empty_like(x) for x in xs]
        regions = [make_fx(function)(distance, *carried, *others) for function in (condition, body)]
    return regions, start, distance
