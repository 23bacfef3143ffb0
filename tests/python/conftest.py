import contextlib
import logging
import os
import signal
import threading

import pytest
import torch
from hypothesis import settings

from routes import without_fast_route

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

_NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="every operator sample, and 10,000 random programs")
    parser.addoption("--samples", type=int, help="about this many samples of each operator and dtype")


@pytest.fixture(scope="session", params=["cpu", pytest.param("cuda", marks=_NEEDS_GPU)])
def device(request):
    return request.param


@pytest.fixture(scope="session", params=[pytest.param("cuda", marks=_NEEDS_GPU)])
def gpu(request):
    return request.param


@pytest.fixture(params=["fast", "aot"])
def route(request):
    """Graphs take the fast route if they can, or else never."""
    with without_fast_route() if request.param == "aot" else contextlib.nullcontext():
        yield request.param


@pytest.fixture
def log():
    """The lines that Ferrite logs."""
    logger, lines, handler = logging.getLogger("ferrite"), [], logging.Handler()
    handler.emit = lambda record: lines.append(record.getMessage())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    yield lines
    logger.setLevel(logging.NOTSET)
    logger.removeHandler(handler)


@pytest.fixture
def press_ctrl_c_soon():
    # A process that a script starts in the background ignores the signal.
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start
    signal.signal(signal.SIGINT, usual)


@pytest.fixture(autouse=True)
def _fresh_start(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("FERRITE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
    torch.compiler.reset()
    torch.manual_seed(0)
