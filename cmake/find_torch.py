"""Finds the torch to build for: the user's own, or else the newest.

scikit-build-core calls the hooks, so that the wheel depends on that minor version. CMake runs the file for its path.
"""

import subprocess
import sys
from collections.abc import Mapping
from importlib.metadata import Distribution, distributions

OLDEST = (2, 11)
SUPPORTED = f"torch>={OLDEST[0]}.{OLDEST[1]}"


def find_torch() -> Distribution | None:
    # pip isolates a build by means of PYTHON* variables, so an interpreter that ignores them sees the user's packages.
    command = [sys.executable, "-E", "-P", "-c", r"import sys; print(*sys.path, sep='\n')"]
    users_path = subprocess.check_output(command, text=True).splitlines()
    return next(iter(distributions(name="torch", path=[*sys.path, *users_path])), None)


def require_torch() -> Distribution:
    torch = find_torch()
    if torch is None or minor_version(torch) < OLDEST:
        found = "none" if torch is None else f"torch {torch.version}"
        sys.exit(f'Ferrite needs {SUPPORTED}, and {found} is installed. Run:\n  pip install "{SUPPORTED}"')
    return torch


def minor_version(torch: Distribution) -> tuple[int, int]:
    major, minor = torch.version.split(".")[:2]
    return int(major), int(minor)


def get_requires_for_dynamic_metadata(_settings: Mapping[str, object]) -> list[str]:
    return [SUPPORTED] if find_torch() is None else []


def dynamic_metadata(_settings: Mapping[str, object], _project: Mapping[str, object]) -> dict[str, list[str]]:
    major, minor = minor_version(require_torch())
    return {"dependencies": [f"torch=={major}.{minor}.*"]}


def dynamic_wheel(_settings: Mapping[str, object]) -> dict[str, bool]:
    """A source distribution must not pass its maker's torch on to the wheels built from it."""
    return {"dependencies": True}


if __name__ == "__main__":
    installed = require_torch()
    print(installed.locate_file("torch"), installed.version, sep=";", end="")
