"""Reads the `mode` and `options` of torch.compile."""

import functools
import textwrap
import warnings
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

# The second is Inductor's name for the same.
_EAGER_RNG = ("eager_rng", "fallback_random")


@dataclass(frozen=True)
class Options:
    eager_rng: bool = False


def read_settings(mode: str | None, options: Mapping[str, object] | None) -> Options:
    """Accepts Inductor's names with one warning, so that code written for it runs unchanged, and refuses others."""
    others = {name.replace("-", "_"): value for name, value in (options or {}).items()}
    choices = {name: others.pop(name) for name in _EAGER_RNG if name in others}
    for name, value in choices.items():
        if not isinstance(value, bool):
            raise TypeError(f"The option {name!r} is True or False, not {value!r}.")
    if mode is not None or others:
        _ignore_inductors(mode, others)
    return Options(eager_rng=any(choices.values()))


def _ignore_inductors(mode: str | None, options: Collection[str]) -> None:
    import torch._inductor  # noqa: PLC0415 - slow, and most compiles pass no such settings

    if mode is not None:
        _require_known("mode", mode, torch._inductor.list_mode_options())
        _warn_once(f"mode {mode!r}")
    if options:
        known = {*torch._inductor.list_options(), *_EAGER_RNG}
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
