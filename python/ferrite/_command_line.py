"""The `ferrite` command."""

import argparse
import sys
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

from ferrite._cache import open_cache, pack, unpack


def main(arguments: Sequence[str] | None = None) -> None:
    given = _parser().parse_args(arguments)
    cache = open_cache()
    try:
        match given.action:
            case "pack":
                print(f"Packed {pack(cache, given.file)} entries into {given.file}.")
            case "unpack":
                print(f"Added {unpack(cache, given.file)} entries to {cache.folder}.")
            case _:
                if given.action == "clear":
                    cache.shrink_to(0)
                sizes = [size for _, size in cache.entries()]
                print(f"{cache.folder}: {len(sizes)} entries, {sum(sizes) / 2**20:.1f} of {cache.limit >> 20} MB")
    except (zipfile.BadZipFile, zlib.error) as error:
        sys.exit(f"ferrite: {given.file} is damaged, or was not made by `ferrite cache pack`: {error}")
    except (OSError, ValueError) as error:
        sys.exit(f"ferrite: {error}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ferrite")
    cache = parser.add_subparsers(dest="command", required=True).add_parser("cache", help="manage the compiled code")
    actions = cache.add_subparsers(dest="action", required=True)
    actions.add_parser("info", help="show its folder and size")
    actions.add_parser("clear", help="remove all entries")
    actions.add_parser("pack", help="write all entries to a new file").add_argument("file", type=Path)
    adding = actions.add_parser("unpack", help="add a file's entries; they are machine code, so you must trust it")
    adding.add_argument("file", type=Path)
    return parser
