"""Finds the user's cache, and moves its entries in and out of a zip file."""

import os
import zipfile
from pathlib import Path
from typing import Any

from ferrite._native import bridge


def open_cache() -> Any:
    if chosen := os.environ.get("FERRITE_CACHE_DIR"):
        return bridge.Cache(Path(os.path.expanduser(chosen)).absolute())  # noqa: PTH111 - Path's raises without a home
    root = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    return bridge.Cache(root / "ferrite") if root.is_absolute() else bridge.Cache()


def pack(cache: Any, path: Path) -> int:
    """Returns the number of entries written. An existing file is left alone."""
    with zipfile.ZipFile(path, "x", zipfile.ZIP_DEFLATED) as archive:
        for name, _ in cache.entries():
            if (contents := cache.read_file(name)) is not None:
                archive.writestr(name, contents)
        return len(archive.infolist())


def unpack(cache: Any, path: Path) -> int:
    """Returns the number of entries added."""
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        if sum(member.file_size for member in members) > cache.limit:
            raise ValueError(f"{path} holds more than the cache's limit of {cache.limit >> 20} MB")
        for member in members:
            if not cache.write_file(member.filename, archive.read(member)):
                raise ValueError(f"{member.filename!r} in {path} is no whole entry, or {cache.folder} is not writable")
        return len(members)
