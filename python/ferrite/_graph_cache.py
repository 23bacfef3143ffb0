"""Keeps whole compiled graphs in the cache, each with the guards on sizes that its capture has added."""

import dataclasses
import json
import os
from typing import Any

import torch
from torch._guards import TracingContext
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.fx import GraphModule

from ferrite._cache import open_cache
from ferrite._captured import Captured, RefusedError, copy_to_change
from ferrite._compiler import TARGETS
from ferrite._graph_key import GraphKey
from ferrite._native import bridge
from ferrite._symbols import DTYPE_NAMES
from ferrite._triton_call import TritonCall

# One graph has an entry for each set of guards. Past this many, the last one is replaced.
_MOST_ENTRIES = 8


class GraphCache:
    def __init__(self, key: GraphKey) -> None:
        if torch.compiler.config.force_disable_caches or os.environ.get("FERRITE_DUMP"):
            raise RefusedError("force_disable_caches or FERRITE_DUMP is set")
        self._key = key
        self._cache = open_cache()
        mode: Any = TracingContext.get().fake_mode
        self._shapes = mode.shape_env
        self._earlier_guards = len(self._shapes.guards)
        self._entries = [f"graph {key.digest} {number}" for number in range(_MOST_ENTRIES)]

    def load(self) -> Any:
        """Returns the function whose guards hold, and adds these to Dynamo's. Or else returns None."""
        symbols = [*self._key.symbols.values()]
        for entry in self._entries:
            if (stored := bridge.StoredFunction.find(self._cache, entry)) is None:
                return None
            notes = json.loads(stored.notes)
            # On the hints first, which adds no guard.
            if all(self._holds(notes["guards"], each) for each in ([n.node.hint for n in symbols], symbols)):
                pairs = zip(notes["locations"], self._key.locations, strict=True)
                moved = {old: new for old, new in pairs if old != new}
                constants = [_from_json(each, self._key) for each in notes["constants"]]
                return stored.restore(constants, TARGETS, self._cache, moved)
        return None

    def store(self, function: Any, captured: Captured) -> None:
        constants = [_to_json(each, self._key) for each in captured.constants]
        notes = {"guards": self._describe_guards(), "locations": self._key.locations, "constants": constants}
        free = (entry for entry in self._entries if bridge.StoredFunction.find(self._cache, entry) is None)
        function.store(self._cache, next(free, self._entries[-1]), json.dumps(notes))

    def _holds(self, guards: str | None, sizes: list[Any]) -> bool:
        return guards is None or bool(self._shapes.evaluate_guards_expression(guards, sizes))

    def _describe_guards(self) -> Any:
        symbols = self._key.symbols
        if not all(guard.expr.free_symbols <= symbols.keys() for guard in self._shapes.guards[self._earlier_guards :]):
            raise RefusedError("its guards are on more than the sizes of its arguments")
        if not symbols:
            return None
        # Tracing has also counted on Dynamo's own guards.
        guards = [
            guard for guard in self._shapes.guards if self._shapes.replace(guard.expr).free_symbols <= symbols.keys()
        ]
        return self._shapes.produce_guards_expression([*symbols.values()], guards=guards, ignore_static=False)


def _to_json(constant: object, key: GraphKey) -> object:
    if constant is copy_to_change:
        return {"copy_to_change": True}
    if isinstance(constant, TritonCall) and constant.indices in key.triton_calls:
        return {**dataclasses.asdict(constant), "indices": key.triton_calls.index(constant.indices)}
    if isinstance(constant, GraphModule):
        return None  # it has become a region
    if isinstance(constant, (int, float)):
        return constant
    if not (isinstance(constant, torch.Tensor) and constant.dtype in DTYPE_NAMES and constant.is_contiguous()):
        raise RefusedError(f"it runs partly in Python, or holds a {type(constant).__name__}")
    with unset_fake_temporarily():
        raw = bytes(constant.reshape(-1).view(torch.uint8).tolist())
    return {"bytes": raw.hex(), "dtype": str(constant.dtype), "sizes": constant.shape, "device": str(constant.device)}


def _from_json(notes: Any, key: GraphKey) -> object:
    if not isinstance(notes, dict):
        return notes
    if "copy_to_change" in notes:
        return copy_to_change
    if "indices" in notes:
        return TritonCall(**{**notes, "indices": key.triton_calls[notes["indices"]]})
    with unset_fake_temporarily():
        constant = torch.empty(
            notes["sizes"], dtype=getattr(torch, notes["dtype"].removeprefix("torch.")), device="cpu"
        )
        raw = torch.tensor([*bytes.fromhex(notes["bytes"])], dtype=torch.uint8, device="cpu")
        constant.view(-1).view(torch.uint8).copy_(raw)
        return constant.to(notes["device"])
