"""Limits the memory and the CPU time of the next step, since a damaged file can ask for any."""

from __future__ import annotations

import resource
import signal

_SPARE_MEMORY = 96 * 2**20
_BYTES_A_SECOND = 5e6  # well below that of any filter

seconds = 0.0  # that any step may take


def prepare() -> None:
    """Whatever was inherited, the timer ends this process, and a crash leaves no core file."""
    signal.signal(signal.SIGVTALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGVTALRM])
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def allow(memory: int = 0, work: int = 0) -> None:
    """From now, allows that much more memory, and the time to go through `work` bytes."""
    allow_time(work)
    if size := address_space():
        hard = resource.getrlimit(resource.RLIMIT_AS)[1]
        limit = min(
            size + _SPARE_MEMORY + memory, 2**62 if hard == resource.RLIM_INFINITY else hard
        )
        resource.setrlimit(resource.RLIMIT_AS, (limit, hard))


def allow_time(work: int = 0) -> None:
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds + work / _BYTES_A_SECOND)


def address_space() -> int:
    """The bytes in use, or 0 on systems other than Linux, which do not enforce a limit either."""
    try:
        with open("/proc/self/statm", "rb", buffering=0) as status:
            return int(status.read(64).split()[0]) * resource.getpagesize()
    except FileNotFoundError:
        return 0
