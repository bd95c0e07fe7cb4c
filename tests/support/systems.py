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
