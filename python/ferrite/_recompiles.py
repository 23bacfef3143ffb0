"""Tells the user when a scheduler makes PyTorch compile an optimizer's step again and again."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from weakref import WeakKeyDictionary

from torch._dynamo import symbolic_convert
from torch.fx import GraphModule
from torch.optim import Optimizer

# Dynamo always compiles the first value in, and may make an input of the second.
_HARMLESS_VALUES = 2

_KEEP_MOMENTUM = "Keep the momentum constant: pass `cycle_momentum=False` to OneCycleLR or CyclicLR."
_REMEDIES = {
    "lr": "Make the optimizer with a tensor, as in `lr=torch.tensor(1e-3)`, and leave `foreach` unset.",
    "betas": _KEEP_MOMENTUM,
    "momentum": _KEEP_MOMENTUM,
}

# By place and name, the values that graphs have had as constants. None once the user is warned.
_constants: WeakKeyDictionary[Optimizer, defaultdict[tuple[str, str], set[float]] | None] = WeakKeyDictionary()


def warn_of_scheduled_constants(graph: GraphModule) -> None:
    """Warns once for each optimizer, when its step is compiled for the third value of a setting."""
    # Dynamo breaks the graph around `step`, which is therefore the frame being compiled.
    frame = getattr(symbolic_convert.tls, "current_tx", None)
    optimizer = frame.f_locals.get("self") if frame else None
    if not isinstance(optimizer, Optimizer) or (seen := _constants.setdefault(optimizer, defaultdict(set))) is None:
        return
    for place, name, value in _constant_settings(optimizer, graph):
        seen[place, name].add(value)
    if changing := sorted({name for (_, name), values in seen.items() if len(values) > _HARMLESS_VALUES}):
        _constants[optimizer] = None
        remedies = (_REMEDIES.get(name, f"Keep `{name}` constant.") for name in changing)
        warnings.warn(
            f"PyTorch compiles {type(optimizer).__name__}.step again for each value of `{'` and `'.join(changing)}`, "
            f"until it gives up and runs it in eager. {' '.join(remedies)}",
            stacklevel=1,
        )


def _constant_settings(optimizer: Optimizer, graph: GraphModule) -> Iterator[tuple[str, str, float]]:
    """Gives the place, the name and the value of each number that is no input of the graph."""
    placeholders = graph.graph.find_nodes(op="placeholder")
    inputs = [node.meta["grapharg"].source.name for node in placeholders if "grapharg" in node.meta]
    for index, group in enumerate(optimizer.param_groups):
        for name, value in group.items():
            source = f"param_groups[{index}][{name!r}]"
            parts = {f"{source}[{i}]": x for i, x in enumerate(value)} if isinstance(value, tuple) else {source: value}
            for part, number in parts.items():
                if isinstance(number, float) and not any(part in each for each in inputs):
                    yield part, name, number
