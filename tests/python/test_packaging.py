"""The installed package, and the build's choice of torch."""

import os
import re
import subprocess
import sys
import venv
from importlib.metadata import requires
from pathlib import Path

import pytest
import torch

from ferrite._native import bridge, require_matching_torch

ROOT = Path(__file__).parents[2]


def output_of(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def test_backend_is_found_by_name_without_an_import(tmp_path):
    program = "import torch; print(torch.compile(lambda x: 2 * x + 1, backend='ferrite')(torch.ones(2)).tolist())"
    assert output_of(sys.executable, "-c", program, cwd=tmp_path) == "[3.0, 3.0]\n"


def test_package_depends_on_the_torch_that_it_was_built_for():
    major, minor = torch.__version__.split(".")[:2]
    assert requires("torch-ferrite") == [f"torch=={major}.{minor}.*"]


def test_extension_needs_only_sleef_cpu_torch_and_the_base_system():
    needed = set(re.findall(r"NEEDED.*\[lib([\w+]+)\.so", output_of("readelf", "--dynamic", bridge.__file__)))
    base_system = {"c", "m", "stdc++", "gcc_s", "z", "zstd"}
    assert needed - base_system == {"sleef", "c10", "torch_cpu", "torch_python"}


def test_extension_exports_nothing_of_llvm():
    assert "llvm" not in output_of("nm", "--dynamic", "--defined-only", bridge.__file__).lower()


@pytest.mark.parametrize("installed", ["2.11.0", "2.11.1+cu130", "2.11.0.dev20260101+cpu"])
def test_any_build_of_the_same_minor_version_is_accepted(installed):
    require_matching_torch("2.11", installed)


@pytest.mark.parametrize("installed", ["2.1.1", "2.12.0", "3.11.0"])
def test_another_torch_is_refused_with_the_remedy(installed):
    with pytest.raises(ImportError, match=re.escape('pip install "torch==2.11.*"')):
        require_matching_torch("2.11", installed)


def run_isolated_hook(directory, users_torch, call):
    """Calls a build hook in a new environment, whose packages are hidden in the way that pip hides them."""
    venv.create(directory / "venv", symlinks=True)
    if users_torch:
        (site_packages,) = directory.glob("venv/lib/python*/site-packages")
        record = site_packages / f"torch-{users_torch}.dist-info"
        record.mkdir()
        (record / "METADATA").write_text(f"Name: torch\nVersion: {users_torch}\n")
    (directory / "sitecustomize.py").write_text(
        "import site, sys; sys.path = [path for path in sys.path if path not in site.getsitepackages()]"
    )
    return subprocess.run(
        [directory / "venv/bin/python", "-c", f"import find_torch; print(find_torch.{call})"],
        cwd=ROOT / "cmake",
        env={**os.environ, "PYTHONPATH": str(directory)},
        capture_output=True,
        text=True,
        check=False,
    )


@pytest.mark.parametrize(("users_torch", "fetched"), [(None, ["torch>=2.11"]), ("2.12.1", [])])
def test_build_fetches_torch_only_if_the_user_has_none(tmp_path, users_torch, fetched):
    assert run_isolated_hook(tmp_path, users_torch, "get_requires_for_dynamic_metadata({})").stdout == f"{fetched}\n"


def test_build_is_for_the_users_torch(tmp_path):
    assert "torch==2.12.*" in run_isolated_hook(tmp_path, "2.12.1+cpu", "dynamic_metadata({}, {})").stdout


@pytest.mark.parametrize("users_torch", [None, "2.9.1", "2.10.0"])
def test_build_without_a_recent_torch_stops_with_the_remedy(tmp_path, users_torch):
    result = run_isolated_hook(tmp_path, users_torch, "dynamic_metadata({}, {})")
    assert result.returncode != 0
    assert 'pip install "torch>=2.11"' in result.stderr
