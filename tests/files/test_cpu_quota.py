"""The number of usable CPUs under simulated control groups, on a host with 64 CPUs."""

import os
import sys

import pytest

from recstream import _platform

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has them")

V1, V2 = "cgroup cgroup rw,cpu,cpuacct", "cgroup2 cgroup2 rw,nsdelegate"


@pytest.fixture
def cpus(tmp_path, monkeypatch):
    """Each mount is a tuple of its root group, its folder and its kind."""

    def cpus(memberships, mounts, files):
        """Each mount is the group at its top, its folder and its kind."""
        for name, text in files.items():
            (file := tmp_path / "my groups" / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"{text}\n")
        lines = ["1 0 8:1 / / rw - ext4 /dev/sda rw"] + [
            f"2 1 0:3 {top} {tmp_path}/my\\040groups/{folder} rw shared:9 - {kind}"
            for top, folder, kind in mounts
        ]
        proc = {"cgroup": memberships, "mountinfo": "\n".join(lines)}
        monkeypatch.setattr(_platform.posix, "_from_proc", lambda name: f"{proc[name]}\n".encode())
        monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(64)))
        return _platform.usable_cpus()

    return cpus


@pytest.fixture(params=[1, 2], ids=["v1", "v2"])
def under(cpus, request):
    """Each folder's quota is in microseconds for a period of 50,000, or is None."""

    def under(group, top, quotas):
        """By folder, each in microseconds for a period of 50,000, or None."""
        if request.param == 2:
            files = {f"g/{at}/cpu.max": f"{quota or 'max'} 50000" for at, quota in quotas.items()}
            return cpus(f"0::{group}", [(top, "g", V2)], files)
        files = {f"g/{at}/cpu.cfs_quota_us": quota or -1 for at, quota in quotas.items()}
        files |= {f"g/{at}/cpu.cfs_period_us": 50_000 for at in quotas}
        return cpus(f"4:cpuset:/other\n3:cpu,cpuacct:{group}", [(top, "g", V1)], files)

    return under


@pytest.mark.parametrize(
    ("quota", "expected"), [(None, 64), (1000, 1), (75_000, 2), (100_000, 2), (10**7, 64)]
)
def test_a_container_with_a_namespace(under, quota, expected):
    assert under("/", "/", {"": quota}) == expected


def test_a_container_without_one(under):
    assert under("/docker/a:b", "/docker/a:b", {"": 150_000, "docker/a:b": 50_000}) == 3
    assert under("/docker/a:b/job", "/docker/a:b", {"job": 100_000}) == 2


@pytest.mark.parametrize("tightest", ["a", "a/b", "a/b/c"])
def test_the_tightest_of_the_groups_above_holds(under, tightest):
    quotas = {"a": 400_000, "a/b": None, "a/b/c": 300_000, "a/other": 50_000, "a/b/c/d": 50_000}
    assert under("/a/b/c", "/", {**quotas, tightest: 200_000}) == 4


@pytest.mark.parametrize(("group", "top"), [("/ab", "/a"), ("/../b", "/"), ("/", "/../b")])
def test_the_quota_of_another_group_does_not(under, group, top):
    assert under(group, top, {"": 50_000, "b": 50_000}) == 64


def test_both_versions_at_once(cpus):
    mounts = [("/", "unified", V2), ("/", "set", "cgroup cgroup rw,cpuset"), ("/", "cpu", V1)]
    files = {"cpu/a/cpu.cfs_quota_us": 500, "cpu/a/cpu.cfs_period_us": 100}
    files |= {"set/a/cpu.cfs_quota_us": 100, "set/a/cpu.cfs_period_us": 100}
    assert cpus("2:cpuset:/a\n1:cpu,cpuacct:/a\n0::/b", mounts, files) == 5


@pytest.mark.parametrize("text", ["", "5", "5 0", "a b", "1 2 3"])
def test_what_cannot_be_understood_is_no_quota(cpus, text):
    assert cpus("0::/a", [("/", "g", V2)], {"g/cpu.max": text, "g/a/cpu.max/x": ""}) == 64
    assert cpus("", [("/", "g", V2)], {}) == cpus("0::/", [], {}) == 64
