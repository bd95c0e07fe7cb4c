import gc
import os
import signal
import threading
import time

import fsspec
import pytest
from hypothesis import HealthCheck, settings

from recstream import _platform
from support import sweeps
from support.faults import Faults
from support.objects import Objects

# A shell starts a background job with Ctrl-C ignored, and its children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run every case of the sweeps")


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "sweep(most): without --full, only a sample of its cases runs"
    )
    config.addinivalue_line("markers", "slow: a sweep that runs only with --full")
    config.addinivalue_line("markers", "formats(that): in tests/contract, the formats to run on")
    settings.register_profile(
        "seeded",
        max_examples=100 if config.getoption("full") else 25,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=HealthCheck,
    )
    settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    """Samples the sweeps before `-k` selects tests, and marks them before `-m` does."""
    dropped = set() if config.getoption("full") else sweeps.left_out(items)
    config.hook.pytest_deselected(items=list(dropped))
    items[:] = [item for item in items if item not in dropped]
    for item in filter(sweeps.is_sweep, items):
        item.add_marker("sweep")
    return (yield)


@pytest.fixture
def sample(request):
    return sweeps.Sample(request.node.name, request.config.getoption("full"))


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


@pytest.fixture(autouse=os.name == "posix")
def quick_syncs(monkeypatch):
    """Skips syncs, which no test needs. Child processes still sync, and so does Windows."""
    monkeypatch.setattr(_platform, "fsync", os.fstat)


@pytest.fixture
def objects():
    """An empty store, with the bucket objects://bucket."""
    fsspec.register_implementation("objects", Objects, clobber=True)
    Objects.reset()
    return Objects


def pytest_collection_finish():
    """Importing Polars installs a handler under which Ctrl-C no longer ends a system call."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
