"""What the tests do about the differences between systems."""

import os
import signal
import sys
import time

import pytest

POSIX_ONLY = pytest.mark.skipif(
    sys.platform == "win32", reason="needs the signals, forks, limits, links or names of POSIX"
)
# The status after `Popen.kill`.
KILLED = 1 if sys.platform == "win32" else -signal.SIGKILL

give_way = getattr(os, "sched_yield", lambda: time.sleep(0))


def require(name: str, is_there: object) -> None:
    """Skips the test if a tool is missing, or fails it if RECSTREAM_REQUIRE_<NAME> is set."""
    if not is_there:
        stop = pytest.fail if os.environ.get(f"RECSTREAM_REQUIRE_{name.upper()}") else pytest.skip
        stop(f"the tools for the tests of {name} are not installed")
