"""The table of lowerings, against PyTorch's operators and against the documentation."""

import runpy
from pathlib import Path

import torch

from ferrite._native import bridge

ROOT = Path(__file__).parents[2]
LOWERED = bridge.lowered_operators()
TOOL = runpy.run_path(ROOT / "tools/list_operators.py")


def test_the_page_of_operators_is_current():
    assert (ROOT / "docs/operators.md").read_text() == TOOL["page"]() + "\n", "run `make docs`"


def test_each_core_operator_is_lowered_or_listed_as_extern():
    extern = " ".join(TOOL["EXTERN"].values()).split()
    missing = []
    for name in torch._C._dispatch_get_all_op_names():
        packet, _, overload = name.removeprefix("aten::").partition(".")
        if not name.startswith("aten::") or packet in extern or overload == "out":
            continue
        op = getattr(getattr(torch.ops.aten, packet), overload or "default")
        if torch.Tag.core in op.tags and not op._can_decompose() and f"aten::{op.__name__}" not in LOWERED:
            missing.append(name)
    assert missing == []
