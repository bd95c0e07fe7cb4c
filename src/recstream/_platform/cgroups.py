"""The CPU quota that Linux's control groups set, as a container runtime or systemd does."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator


def cpu_quota(memberships: bytes, mounts: bytes) -> int | None:
    """Returns the quota in CPUs, rounded up, given a process's `cgroup` and `mountinfo` from /proc.

    The quotas of the group's ancestors apply too, as far up as they are mounted.
    """
    quotas = (_quota(folder, names) for folder, names in _groups(memberships, mounts))
    return min(filter(None, quotas), default=None)


def unescaped(path: bytes) -> str:
    """Decodes the octal escapes in a path from a mount table."""
    return os.fsdecode(re.sub(rb"\\([0-3][0-7]{2})", lambda code: bytes([int(code[1], 8)]), path))


def _groups(memberships: bytes, mounts: bytes) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yields each group's folder, and the names of the files that hold its quota and period."""
    own = {}  # keyed by controller, whose name is empty in cgroup v2
    for controllers, group in re.findall(rb"(?m)^\d+:([^:\n]*):(.*)", memberships):
        own.update(dict.fromkeys(controllers.split(b","), os.fsdecode(group)))
    for line in mounts.split(b"\n"):
        place, _, kind = line.partition(b" - ")
        names: tuple[str, ...]
        if kind.startswith(b"cgroup2 "):
            group, names = own.get(b""), ("cpu.max",)
        elif kind.startswith(b"cgroup ") and b"cpu" in kind.split(b" ")[-1].split(b","):
            group, names = own.get(b"cpu"), ("cpu.cfs_quota_us", "cpu.cfs_period_us")
        else:
            continue
        # Without a cgroup namespace, a container has its own group mounted as the top.
        top, point = map(unescaped, place.split(b" ")[3:5])
        if group and f"{group}/".startswith(top := f"{top.rstrip('/')}/"):
            steps = [step for step in group[len(top) :].split("/") if step]
            if ".." not in steps:  # otherwise the group is outside the namespace
                for depth in range(len(steps) + 1):
                    yield os.path.join(point, *steps[:depth]), names


def _quota(folder: str, names: tuple[str, ...]) -> int | None:
    words = []
    try:
        for name in names:
            with open(os.path.join(folder, name), "rb", buffering=0) as file:
                words += file.readall().split()
        quota, period = map(int, words)
    except (OSError, ValueError):  # the controller is off here, or the quota is "max"
        return None
    return -(-quota // period) if quota > 0 and period > 0 else None
