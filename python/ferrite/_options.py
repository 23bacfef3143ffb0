"""Reads the `mode` and `options` of torch.compile."""

import functools
import textwrap
import warnings
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from torch.fx import GraphModule
from torch.nn import Parameter

# Each option by its own name and by Inductor's.
_NAMES = {
    "eager_rng": "eager_rng",
    "fallback_random": "eager_rng",
    "cuda_graphs": "cuda_graphs",
    "triton.cudagraphs": "cuda_graphs",
    "freeze": "freeze",
    "freezing": "freeze",
}
_MODES_LIKE_OURS = (None, "default", "reduce-overhead")


@dataclass(frozen=True)
class Options:
    eager_rng: bool = False
    cuda_graphs: bool = True
    frozen: tuple[int, ...] = ()  # positions among the graph's inputs


def read_settings(mode: str | None, options: Mapping[str, object] | None, graph: GraphModule) -> Options:
    """Accepts Inductor's names with one warning, so that code written for it runs unchanged, and refuses others."""
    others = {name.replace("-", "_"): value for name, value in (options or {}).items()}
    choices = {"cuda_graphs": mode != "max-autotune-no-cudagraphs"}
    for name in [name for name in others if name in _NAMES]:
        value = others.pop(name)
        if not isinstance(value, bool):
            raise TypeError(f"The option {name!r} is True or False, not {value!r}.")
        choices[_NAMES[name]] = value
    if mode not in _MODES_LIKE_OURS or others:
        _ignore_inductors(mode, others)
    frozen = _find_weights(graph) if choices.pop("freeze", False) else ()
    return Options(**choices, frozen=frozen)


def _find_weights(graph: GraphModule) -> tuple[int, ...]:
    """Dynamo marks the parameters and buffers of modules as static."""
    return tuple(
        k
        for k, node in enumerate(graph.graph.find_nodes(op="placeholder"))
        if isinstance(node.meta.get("example_value"), Parameter)
        or node.meta.get("tensor_dict", {}).get("_dynamo_static_input_type")
    )


def _ignore_inductors(mode: str | None, options: Collection[str]) -> None:
    import torch._inductor  # noqa: PLC0415 - slow, and most compiles pass no such settings

    if mode is not None:
        _require_known("mode", mode, torch._inductor.list_mode_options())
        _warn_once(f"mode {mode!r}")
    if options:
        known = {*torch._inductor.list_options(), *_NAMES}
        for name in options:
            _require_known("option", name, known)
        _warn_once("options " + ", ".join(sorted(map(repr, options))))


def _require_known(kind: str, name: str, known: Iterable[str]) -> None:
    names = sorted(known)
    if name not in names:
        raise ValueError(f"Ferrite knows no {kind} {name!r}. It accepts:\n{textwrap.fill(', '.join(names))}")


@functools.cache
def _warn_once(settings: str) -> None:
    warnings.warn(f"Ferrite ignores Inductor's {settings}.", stacklevel=1)
