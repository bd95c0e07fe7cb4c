import gc
import signal
import threading
import time

import fsspec
import pytest
from hypothesis import HealthCheck, settings

from recstream import _platform
from support.faults import Faults
from support.objects import Objects

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")

# A shell starts a background job with Ctrl-C ignored, and its children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def faults(monkeypatch):
    return Faults(monkeypatch)


@pytest.fixture(autouse=True)
def no_thread_is_left():
    yield
    deadline = time.monotonic() + 10
    while ours := [t for t in threading.enumerate() if t.name.startswith("recstream")]:
        assert time.monotonic() < deadline, f"still running: {ours}"
        gc.collect()
        ours[0].join(0.1)


@pytest.fixture
def quick_syncs(monkeypatch):
    """For tests that write thousands of datasets, and never lose real power."""
    monkeypatch.setattr(_platform, "fsync", lambda descriptor: None)


@pytest.fixture
def objects():
    """An empty store, with the bucket objects://bucket."""
    fsspec.register_implementation("objects", Objects, clobber=True)
    Objects.reset()
    return Objects
