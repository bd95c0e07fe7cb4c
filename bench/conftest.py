"""Runs each row's contenders in turn, and prints their ratios."""

import os
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import pytest
from rich import box
from rich.console import Console
from rich.table import Table

from disk import output_root, plain_writer

# TensorFlow reads these when it is imported. The first two keep it from looking for cloud hosts.
os.environ["NO_GCE_CHECK"] = "true"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")

ROWS = pytest.StashKey[list[list[str]]]()


def pytest_addoption(parser):
    parser.addoption("--scale", type=float, default=1, help="multiplies every row's record count")
    parser.addoption("--rounds", type=int, default=5, help="timed runs of each contender")


@pytest.fixture
def scaled(request):
    return lambda count: max(1, round(count * request.config.getoption("scale")))


@pytest.fixture
def race(benchmark, request):
    """Times `ours` and `peer`, each a function that writes and syncs the file that it is given.

    pytest-benchmark times ours. Before each of its rounds come the peer and plain writes of as
    many bytes as ours, so that all meet the same state of the machine. Returns both files, which
    an untimed first round wrote.
    """
    with tempfile.TemporaryDirectory(dir=output_root()) as root:

        def fresh(name):
            folder = Path(root, name)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            os.sync()
            return str(folder / "data.tfrecord")

        def race(title, records, target, ours, peer):
            files = fresh("ours"), fresh("peer")
            ours(files[0])
            peer(files[1])
            size, peer_size = map(os.path.getsize, files)
            others = {"peer": peer, "buffered": plain_writer(size, direct=False)}
            if direct := plain_writer(size, direct=True):
                others["direct"] = direct
            times = {name: [] for name in others}

            def run_others():
                for name, write in others.items():
                    path = fresh("timed")
                    start = time.perf_counter()
                    write(path)
                    times[name].append(time.perf_counter() - start)
                return (fresh("timed"),), {}

            benchmark.pedantic(ours, setup=run_others, rounds=request.config.getoption("rounds"))
            benchmark.extra_info.update(records=records, bytes=size, seconds=times)
            seconds = benchmark.stats.stats.median
            peer_seconds = statistics.median(times["peer"])
            plain = min(statistics.median(times[name]) for name in times if name != "peer")
            ratio = peer_seconds / seconds
            request.config.stash.setdefault(ROWS, []).append(
                [
                    title,
                    f"{records / seconds:,.0f}",
                    f"{records / peer_seconds:,.0f}",
                    f"{ratio:.1f}x",
                    f"{target}x {'met' if ratio >= target else 'MISSED'}",
                    f"{size / seconds / 1e6:,.0f}",
                    f"{size / plain / 1e6:,.0f}",
                    f"{peer_seconds / plain:.1f}x",
                    f"{size / peer_size:.2f}",
                ]
            )
            return files

        yield race


def pytest_terminal_summary(terminalreporter, config):
    if ROWS not in config.stash:
        return
    table = Table("Work", box=box.MARKDOWN)
    headings = "Ours /s, TensorFlow /s, Ratio, Target, Ours MB/s, Disk MB/s, Disk ratio, Size"
    for heading in headings.split(", "):
        table.add_column(heading, justify="right")
    for row in config.stash[ROWS]:
        table.add_row(*row)
    console = Console(width=160)
    with console.capture() as captured:
        console.print(table)
    terminalreporter.section(f"medians of {config.getoption('rounds')}, in {output_root()}")
    terminalreporter.write(captured.get())
    terminalreporter.line("Disk: plain synced writes of as many bytes, the better of direct and")
    terminalreporter.line("buffered, and the ratio they would have. Size: our file over theirs.")
