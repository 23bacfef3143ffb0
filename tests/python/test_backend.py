"""What users of torch.compile see: settings, counters, dumps, errors and interrupts."""

import copy
import io
import os
import subprocess
import sys
import warnings

import pytest
import torch
from torch._dynamo.exc import BackendCompilerFailed
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

import ferrite
from comparison import compiled, counting
from ferrite._aot_capture import _compile
from ferrite._options import Options


def test_the_back_end_is_found_without_an_import(tmp_path):
    program = "import torch; print(torch.compile(lambda x: x * 2 + 1, backend='ferrite')(torch.ones(2)).tolist())"
    ran = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert ran.stdout == "[3.0, 3.0]\n"


@pytest.mark.parametrize(
    "settings", [{"mode": "max-autotune"}, {"options": {"epilogue_fusion": True, "max-autotune": True}}]
)
def test_inductors_settings_are_ignored_with_one_warning(settings):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for function in (torch.sin, torch.cos):
            torch.compiler.cudagraph_mark_step_begin()
            torch.testing.assert_close(compiled(function, **settings)(torch.ones(3)), function(torch.ones(3)))
    assert sum("Ferrite ignores" in str(warning.message) for warning in caught) == 1


@pytest.mark.parametrize(
    ("settings", "known"), [({"mode": "fastest"}, "max-autotune"), ({"options": {"fastest": True}}, "epilogue_fusion")]
)
def test_an_unknown_setting_is_refused_with_the_known_ones(settings, known):
    with pytest.raises(BackendCompilerFailed, match=rf"(?s)'fastest'.*{known}"):
        compiled(torch.sin, **settings)(torch.ones(3))


def saved_and_loaded(module):
    file = io.BytesIO()
    torch.save(module, file)
    file.seek(0)
    return torch.load(file, weights_only=False)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, saved_and_loaded])
def test_a_compiled_module_can_be_duplicated(duplicate):
    model, x = compiled(torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.GELU())), torch.randn(2, 4)
    expected = model(x)
    twin = duplicate(model)
    torch.nn.init.zeros_(model.get_parameter("0.weight"))
    torch.compiler.reset()
    with counting() as added:
        assert torch.equal(twin(x), expected)
    assert added.graphs == 2


def test_stats_count_graphs_launches_and_extern_calls():
    x = torch.randn(7, 19, requires_grad=True)
    with counting() as added:
        compiled(lambda x: x.exp().sort(0).values)(x).sum().backward()
    assert (added.graphs, added.kernel_launches, added.externs) == (2, 4, {"sort"})
    assert all(ferrite.stats()["compile_seconds"][stage] > 0 for stage in ("import", "lower", "fuse", "build"))


def test_dumps_show_each_stage_with_the_users_line(device, tmp_path, monkeypatch):
    def function(x):
        return x.tanh().sum(1)  # */ "odd" text \

    monkeypatch.setenv("FERRITE_DUMP", str(tmp_path / "new folder"))
    compiled(function)(torch.randn(5, 9, device=device))
    (folder,) = (tmp_path / "new folder").iterdir()
    names = {file.stem.split("_", 1)[-1] for file in folder.iterdir()}
    assert {"import", "lower", "simplify", "realize", "fuse", "program", "k0"} <= names
    assert len([*folder.glob("k0.*")]) == 2
    for file in folder.iterdir():
        assert "return x.tanh().sum(1)" in file.read_text(), file.name


def test_an_internal_error_names_the_stage_the_operator_and_the_line():
    graph = make_fx(lambda x: x.exp() + 1, tracing_mode="fake")(torch.ones(4))
    (node,) = graph.graph.find_nodes(op="call_function", target=torch.ops.aten.exp.default)
    node.meta |= {"val": torch.ones(3), "stack_trace": '  File "model.py", line 7, in forward\n    y = x.exp()\n'}
    with pytest.raises(RuntimeError, match=r'(?s)stage "lower".*aten::exp.default at model.py:7: y = x.exp\(\)'):
        _compile("inference", Options(), graph, [])


def test_another_kind_of_device_is_refused():
    graph = make_fx(torch.neg, tracing_mode="fake")(torch.ones(4))
    with FakeTensorMode() as mode:
        fake = torch._subclasses.FakeTensor(mode, torch.empty(4, device="meta"), torch.device("xla:0"))
    graph.graph.find_nodes(op="placeholder")[0].meta["val"] = fake
    with pytest.raises(NotImplementedError, match="CPUs and NVIDIA GPUs, and this graph uses xla"):
        _compile("inference", Options(), graph, [])


def test_ctrl_c_ends_a_compile_that_cannot_finish_and_the_next_call_works(press_ctrl_c_soon, tmp_path, monkeypatch):
    # The core blocks on its first dump, a pipe that nobody reads.
    os.mkfifo(tmp_path / "00_import.txt")
    function, x = compiled(lambda x: x.cos() * 3), torch.ones(3)

    def interrupt_soon(_kind):
        press_ctrl_c_soon()
        return str(tmp_path)

    with monkeypatch.context() as patch:
        patch.setattr("ferrite._compiler._new_dump_directory", interrupt_soon)
        with pytest.raises(KeyboardInterrupt):
            function(x)
    try:
        torch.testing.assert_close(function(x), x.cos() * 3)
    finally:
        (tmp_path / "00_import.txt").read_text()
