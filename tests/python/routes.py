"""Makes graphs take one capture route. `routes:general` is a back end for the conformance cases."""

from unittest import mock

from ferrite import _backend
from ferrite._captured import RefusedError


def without_fast_route():
    return mock.patch.object(_backend, "capture_fast", side_effect=RefusedError("a test says so"))


def general(*args, **kwargs):
    with without_fast_route():
        return _backend.ferrite(*args, **kwargs)
