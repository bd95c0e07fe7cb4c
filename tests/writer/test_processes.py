"""`write_many(..., processes=True)`."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import tracemalloc
from pathlib import Path

import psutil
import pytest

import recstream as rs
from support import workers
from support.errors import raises
from support.running import contents, ids_by_shard, names, rejects, run

ID = {"id": "int64"}
TESTS = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def no_worker_outlives_its_call():
    yield
    assert not multiprocessing.active_children()


def test_the_files_are_those_of_threads(tmp_path):
    options = {"on_error": "skip", "shard_records": 500, "workers": 2}
    for processes in (False, True):
        with rs.RecordWriter(tmp_path / str(processes) / "t", **options) as writer:
            writer.write_many(iter(range(3000)), workers.moody, processes=processes)
            writer.write({"id": -1})
    assert [line["position"] for line in rejects(tmp_path / "True/t")] == [7, 8, 9, 11]
    assert contents(tmp_path / "True") == contents(tmp_path / "False")


def test_each_worker_is_a_process(tmp_path):
    with rs.RecordWriter(tmp_path / "t", ID, workers=2) as writer:
        writer.write_many(["who"] * 50, workers.obey, processes=True)
    (ids,) = ids_by_shard(writer)
    assert len(set(ids) - {os.getpid()}) == 2 and not any(map(psutil.pid_exists, ids))


def test_a_failure_of_fn_has_its_cause_and_traceback(tmp_path):
    writer = rs.RecordWriter(tmp_path / "t", ID, workers=1)
    with pytest.raises(rs.RecordError, match="record 7: fn failed on 7 with KeyError") as caught:
        writer.write_many(range(10**9), workers.moody, processes=True)
    assert isinstance(caught.value.__cause__, KeyError)
    assert "in moody" in str(caught.value.__cause__.__cause__)


def test_a_resume_gives_fn_only_what_is_left(tmp_path):
    options = {"shard_records": 10, "workers": 1, "if_exists": "resume"}
    with pytest.raises(OSError), rs.RecordWriter(tmp_path / "t", **options) as writer:
        writer.write({"id": -1})
        writer.write_many(["who"] * 19 + ["full"], workers.obey)
    with rs.RecordWriter(tmp_path / "t", **options) as writer:
        writer.write({"id": -1})
        writer.write_many(["who"] * 22, workers.obey, processes=True)
    ids = [number for shard in ids_by_shard(writer) for number in shard]
    assert [number == os.getpid() for number in ids] == [False] + [True] * 19 + [False] * 3


@pytest.mark.parametrize(
    ("item", "kind", "words"),
    [
        (
            "exit",
            rs.IncompleteError,
            "a worker process ended with exit code 3, with .* from number",
        ),
        pytest.param("die", rs.IncompleteError, "killed by SIGTERM", marks=pytest.mark.sweep),
        ("full", OSError, "No space left"),
    ],
)
def test_a_failing_machine_is_never_skipped(tmp_path, item, kind, words):
    writer = rs.RecordWriter(tmp_path / "t", ID, workers=2, on_error="skip")
    with pytest.raises(kind, match=words):
        writer.write_many([*range(100), item, *range(5000)], workers.obey, processes=True)
    with pytest.raises(kind):
        writer.close()
    assert "t" not in names(tmp_path)


def test_items_under_way_are_kept_when_their_source_fails(tmp_path):
    def items():
        yield from range(550)
        raise ConnectionError

    options = {"shard_records": 100, "workers": 2, "if_exists": "resume"}
    with pytest.raises(ConnectionError), rs.RecordWriter(tmp_path / "t", **options) as writer:
        writer.write_many(items(), workers.obey, processes=True)
    with rs.RecordWriter(tmp_path / "t", **options) as writer:
        assert writer.fast_forward() == 500


def test_what_cannot_be_pickled(tmp_path):
    with rs.RecordWriter(tmp_path / "t", ID, workers=1, on_error="skip") as writer:
        with raises(rs.UsageError, "fn cannot be pickled.*top level"):
            writer.write_many(map(pytest.fail, ["no item is taken"]), lambda _: 1, processes=True)
        with raises(rs.UsageError, "True or False, not 4.*workers"):
            writer.write_many([1], workers.obey, processes=4)
        writer.write_many([1, threading.Lock(), "lock", 4], workers.obey, processes=True)
    assert ids_by_shard(writer) == [[1, 4]]
    assert [line["reason"].partition(" cannot be sent")[0] for line in rejects(tmp_path / "t")] == [
        "an object of type lock",
        "the result of fn",
    ]


SCRIPT = """
import sys, recstream as rs
def load(number): return {"id": number}
with rs.RecordWriter(sys.argv[1], workers=1) as writer:
    writer.write_many([1], load, processes=True)
"""


def test_a_function_that_a_new_process_cannot_find(tmp_path):
    assert "a new process cannot load fn" in run(SCRIPT, tmp_path / "t", check=False).stderr


def test_a_script_with_no_guard(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run([sys.executable, script, tmp_path / "t"], capture_output=True, timeout=60)
    assert b"must therefore be under `if __name__" in done.stderr.splitlines()[-1]


def test_waiting_items_and_results_stay_within_the_budget(tmp_path):
    items = ((number, bytes(200_000)) for number in range(150))
    tracemalloc.start()
    try:
        with rs.RecordWriter(tmp_path / "t", {"x": "bytes"}, memory="8MB", workers=2) as writer:
            writer.write_many(items, workers.inflate, processes=True)
        assert tracemalloc.get_traced_memory()[1] < 12_000_000
    finally:
        tracemalloc.stop()
    assert writer.stats.records == 150


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such signals")
@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
def test_a_worker_ends_with_its_parent(tmp_path, name):
    program = (
        "import signal, sys, recstream as rs; from support import workers\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "rs.RecordWriter(sys.argv[1]).write_many(['hang'], workers.obey, processes=True)"
    )
    arguments = [sys.executable, "-c", program, tmp_path / "t"]
    with subprocess.Popen(arguments, cwd=TESTS, stdout=subprocess.PIPE) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        parent.send_signal(getattr(signal, name))
        assert (
            parent.stdout.read() == b""
        )  # the read ends only when the worker's copy is closed too
    assert not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE
