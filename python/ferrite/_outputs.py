"""Finds how a call can rebuild a graph's outputs, with the aliases and views that they have in eager."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch
from torch._C import _functionalization
from torch._prims_common import is_non_overlapping_and_dense_or_false

from ferrite._captured import RefusedError, storage_of
from ferrite._native import bridge
from ferrite._recording import Recording


def stand_in_of(x: torch.Tensor) -> torch.Tensor:
    """What a functional tensor holds, after all writes to it and to its aliases."""
    torch._functionalize_sync(x)
    return torch._from_functional_tensor(x)


class Outputs:
    """The program gives `results`, and `described` says which output is made of which: see bridge/interface.h.

    A view of an input, of a base that other outputs share, or with two elements in one place, is taken anew from its
    base. Autograd then sees later writes through it.
    """

    def __init__(
        self, recording: Recording, returned: Sequence[Any], inputs: Sequence[Any], stand_ins: Sequence[Any]
    ) -> None:
        self._recording = recording
        self.results: list[Any] = []
        self.differentiable: dict[int, torch.Tensor] = {}  # by result
        tensors = {k: x for k, x in enumerate(inputs) if isinstance(x, torch.Tensor)}
        self._places = {id(x): (True, k) for k, x in tensors.items()}
        self._input_memories = {storage_of(x): stand_ins[k] for k, x in tensors.items()}
        distinct = {id(x): x for x in returned if isinstance(x, torch.Tensor)}
        bases = [*map(_base_of, distinct.values())]
        self._shared = {key for key, count in Counter(map(id, bases)).items() if count > 1} | set(self._places)
        self.described = [*map(self._describe, returned)]

    def _describe(self, x: Any) -> Any:
        if not isinstance(x, torch.Tensor):
            if not (x is None or isinstance(x, (int, float, torch.SymInt))):
                raise RefusedError(f"it returns a {type(x).__name__}")
            return bridge.Output(False, self._add(x))
        base = _base_of(x)
        if x.requires_grad and x.grad_fn is None and id(x) not in self._places:
            raise RefusedError("it returns a new leaf that needs a gradient")
        overlaps = x.requires_grad and not self._recording.find(stand_in_of(x))[1].type.has_distinct_elements
        if base is x or not (overlaps or id(base) in self._shared):
            return bridge.Output(*self._place_of(x))
        if x.dtype != base.dtype or x.requires_grad != base.requires_grad:
            raise RefusedError("it returns a view of another dtype, or without its base's gradient")
        if x.requires_grad and not is_non_overlapping_and_dense_or_false(base):
            raise RefusedError("it returns a view of a tensor with gaps or overlaps")
        return bridge.Output(*self._place_of(base), self._add(self._memory_of(x)), x.requires_grad)

    def _place_of(self, x: torch.Tensor) -> tuple[bool, int]:
        if id(x) not in self._places:
            result = self._add(self._memory_of(x))
            self._places[id(x)] = False, result
            if x.requires_grad:
                if storage_of(x) in self._input_memories:
                    raise RefusedError("it returns an input's memory with another history")
                self.differentiable[result] = x
        return self._places[id(x)]

    def _memory_of(self, x: torch.Tensor) -> torch.Tensor:
        present = stand_in_of(x)
        if (original := self._input_memories.get(storage_of(x))) is None:
            return present
        # After a write, `present` is a view of the input's new value, and not of its memory.
        view: torch.Tensor = _functionalization.apply_view_meta_sequence(
            original, _functionalization.get_view_meta_sequence(x)
        )
        return view

    def _add(self, value: object) -> int:
        self.results.append(value)
        return len(self.results) - 1


def _base_of(x: torch.Tensor) -> torch.Tensor:
    return x if x._base is None else x._base
