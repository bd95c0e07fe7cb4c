"""What the tests do about the differences between systems."""

import signal
import sys

import pytest

POSIX_ONLY = pytest.mark.skipif(
    sys.platform == "win32", reason="needs the signals, forks, limits, links or names of POSIX"
)
# The status after `Popen.kill`.
KILLED = 1 if sys.platform == "win32" else -signal.SIGKILL
