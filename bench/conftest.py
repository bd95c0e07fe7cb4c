"""Fixtures for the benchmarks, and the tables of results that end a run."""

import os
import tempfile
from dataclasses import replace

import pytest

from disk import output_root
from race import Race
from results import Check, Row, checks_table, rows_table

# Libraries read these on import. The first four keep clients from looking for cloud hosts.
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # applies to Linux too, despite its name
os.environ["NO_GCE_CHECK"] = "true"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")

FOUND = pytest.StashKey[list[Row | Check]]()


def pytest_addoption(parser):
    parser.addoption("--scale", type=float, default=1, help="multiplies every record count")
    parser.addoption("--rounds", type=int, default=7, help="timed runs of each contender")
    parser.addoption("--docs", action="store_true", help="rewrite the tables and chart in docs/")


@pytest.fixture
def scaled(request):
    return lambda count: max(1, round(count * request.config.getoption("scale")))


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory(dir=output_root()) as path:
        yield path


@pytest.fixture
def race(benchmark, folder, request):
    return Race(benchmark, folder, request.config.getoption("rounds")).run


@pytest.fixture
def note(request):
    """Returns a function that adds a `Row` or a `Check` to the tables of results."""
    return request.config.stash.setdefault(FOUND, []).append


@pytest.fixture
def compare(note):
    """Returns a function that adds the outcomes of a race to the results, as a `Row`.

    Its `targets` argument is a pair of speedups: the target, and the stretch goal.
    """

    def compare(work, peer, targets, records, outcomes, against="peer", size=None):
        ours, other, disk = outcomes["ours"], outcomes[against], outcomes.get("disk")
        seconds = ours.seconds, other.seconds, disk and disk.seconds
        memory = ours.growth, other.growth
        row = Row(work, peer, *targets, records, *seconds, ours.size, other.size, *memory)
        note(row if size is None else replace(row, size=size))

    return compare


def pytest_terminal_summary(terminalreporter, config, exitstatus):
    found = config.stash.get(FOUND, [])
    rows = [item for item in found if isinstance(item, Row)]
    checks = [item for item in found if isinstance(item, Check)]
    terminalreporter.section(f"medians of {config.getoption('rounds')}, in {output_root()}")
    terminalreporter.write(f"{rows_table(rows)}\n{checks_table(checks)}")
    if config.getoption("docs") and exitstatus == pytest.ExitCode.OK:
        from publish import publish

        publish(rows, checks, config.getoption("rounds"))
