"""Checks the `mode` and `options` of torch.compile."""

import functools
import textwrap
import warnings
from collections.abc import Iterable, Mapping


def check_settings(mode: str | None, options: Mapping[str, object] | None) -> None:
    """Accepts Inductor's names with one warning, so that code written for it runs unchanged, and refuses others."""
    if mode is None and not options:
        return
    import torch._inductor  # noqa: PLC0415 - slow, and most compiles pass no settings

    if mode is not None:
        _require_known("mode", mode, torch._inductor.list_mode_options())
        _warn_once(f"mode {mode!r}")
    if options:
        known = torch._inductor.list_options()
        for name in options:
            _require_known("option", name.replace("-", "_"), known)
        _warn_once("options " + ", ".join(sorted(map(repr, options))))


def _require_known(kind: str, name: str, known: Iterable[str]) -> None:
    names = sorted(known)
    if name not in names:
        raise ValueError(f"Ferrite knows no {kind} {name!r}. It accepts Inductor's:\n{textwrap.fill(', '.join(names))}")


@functools.cache
def _warn_once(settings: str) -> None:
    warnings.warn(f"Ferrite ignores Inductor's {settings}.", stacklevel=1)
