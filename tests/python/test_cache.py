"""The cache of kernels, and the command that manages it."""

import gc
import zipfile
from pathlib import Path

import pytest
import torch

from comparison import assert_matches_eager
from ferrite._cache import open_cache
from ferrite._command_line import main


def kernels_built(device, last=torch.tanh):
    """No kernel of an earlier call is in memory."""
    torch.compiler.reset()
    gc.collect()
    x = torch.randn(37, 37, device=device)
    return assert_matches_eager(lambda x: last(x.softmax(1) @ x), x).kernels_compiled


def test_only_what_changed_is_built_again(device):
    assert [kernels_built(device), kernels_built(device), kernels_built(device, torch.erf)] == [2, 0, 1]


def test_damaged_entries_are_built_again(device):
    kernels_built(device)
    cache = open_cache()
    for name, _ in cache.entries():
        (cache.folder / name).write_bytes((cache.folder / name).read_bytes()[:-1])
    assert [kernels_built(device), kernels_built(device)] == [2, 0]


def test_pytorchs_switch_turns_it_off():
    with torch.compiler.config.patch(force_disable_caches=True):
        assert kernels_built("cpu") == 2
    assert open_cache().entries() == []


def test_default_folder_is_the_users(monkeypatch, tmp_path):
    monkeypatch.delenv("FERRITE_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", "")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert open_cache().folder.parent == tmp_path / ".cache/ferrite"
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "other"))
    assert open_cache().folder.parent == tmp_path / "other/ferrite"


def test_pack_moves_the_cache_and_clear_removes_only_entries(tmp_path, monkeypatch, capsys):
    kernels_built("cpu")
    main(["cache", "pack", str(tmp_path / "kernels.zip")])
    monkeypatch.setenv("FERRITE_CACHE_DIR", str(tmp_path))
    main(["cache", "unpack", str(tmp_path / "kernels.zip")])
    assert kernels_built("cpu") == 0
    main(["cache", "info"])
    assert ": 3 entries" in capsys.readouterr().out
    main(["cache", "clear"])
    assert kernels_built("cpu") == 2
    assert (tmp_path / "kernels.zip").exists()


def test_bad_files_are_refused_by_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("notes.txt").write_text("mine")
    with zipfile.ZipFile("other.zip", "w") as archive:
        archive.writestr("../outside", "x" * 40)
    for action, file, cause in (
        ("pack", "notes.txt", "File exists"),
        ("unpack", "notes.txt", "notes.txt is damaged"),
        ("unpack", "missing.zip", "No such file"),
        ("unpack", "other.zip", "is no whole entry"),
    ):
        with pytest.raises(SystemExit, match=cause):
            main(["cache", action, file])
    assert Path("notes.txt").read_text() == "mine"
    assert open_cache().entries() == []
