"""Calls a custom operator that writes to its arguments, from the form that functionalization gives it."""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch._higher_order_ops.auto_functionalize import auto_functionalized_v2_dense, try_use_slice
from torch._ops import OpOverload


def call_in_place(op: OpOverload, traced_offsets: Sequence[int | None], given: dict[str, Any]) -> Any:
    """`given` describes each written argument as a view of a base, whose traced storage offset is None if symbolic."""
    for key, number in given.items():
        if not key.endswith("_base_index") or number is None:
            continue
        name, base, traced = key.removesuffix("base_index"), given["_all_bases"][number], traced_offsets[number]
        if traced is None:
            traced = base.storage_offset()
        # No guard keeps an input's offset at the traced one.
        if f"{name}storage_offset" in given:
            given[f"{name}storage_offset"] += base.storage_offset() - traced
        elif f"{name}slice_dim" in given and _slices_count_from_storage():
            for end in ("start", "end"):
                given[f"{name}slice_{end}"] -= traced // base.stride(given[f"{name}slice_dim"])
    return auto_functionalized_v2_dense(op, (), **given)


@functools.cache
def _slices_count_from_storage() -> bool:
    whole = torch.empty(3, device="cpu")
    return bool(try_use_slice(whole[1:], whole[2:])[1] == 2)
