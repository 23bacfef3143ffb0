"""Loads the C++ extension, which works only with the minor version of torch that it was built for."""

import importlib
from importlib.resources import files

import torch


def require_matching_torch(built_for: str, installed: str) -> None:
    if installed.split(".")[:2] != built_for.split("."):
        raise ImportError(
            f"This Ferrite was built for torch {built_for}, and torch {installed} is installed. Either run\n"
            f'  pip install "torch=={built_for}.*"\n'
            "or build Ferrite for the installed torch, from its checkout or its git+ URL:\n"
            "  pip install --force-reinstall --no-deps --no-cache-dir SOURCE"
        )


require_matching_torch(files("ferrite").joinpath("built_for_torch.txt").read_text().strip(), torch.__version__)
bridge = importlib.import_module("ferrite._bridge")
