"""The process that runs h5py: shared, replaced, bounded, and never left behind."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import psutil
import pytest

import recstream as rs
from recstream._formats.hdf5 import child
from support.hdf5 import plain_file
from support.running import numbered, run, write
from support.systems import POSIX_ONLY


@pytest.fixture
def dataset(tmp_path):
    """Uses a filter that only the HDF5 library can decode."""
    ids = np.arange(200).reshape(4, 50)
    dataset = rs.open([plain_file(tmp_path / f"{n[0]}.h5", {"id": n}, scaleoffset=0) for n in ids])
    assert dataset[0] == {"id": 0}
    return dataset


def by_index(dataset):
    return [dataset[n] for n in range(200)]


def soon(condition):
    deadline = time.monotonic() + 10
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_threads_and_a_pickled_copy(dataset):
    with ThreadPoolExecutor(4) as pool:
        copies = [dataset, pickle.loads(pickle.dumps(dataset))] * 2
        assert list(pool.map(by_index, copies)) == [numbered(200)] * 4


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@POSIX_ONLY
def test_a_daemonic_fork_made_while_a_read_is_under_way(dataset):
    worker = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(by_index(dataset) != numbered(200)), daemon=True
    )
    ours = child._child
    with child._lock:
        worker.start()
    assert by_index(dataset) == numbered(200)
    worker.join()
    assert (worker.exitcode, child._child) == (0, ours)


def test_an_end_that_the_file_did_not_cause_is_no_damage(dataset):
    os.kill(child._child.process.pid, signal.SIGSEGV)
    assert dataset[7] == {"id": 7}


@POSIX_ONLY
def test_waiting_is_no_damage_and_ctrl_c_leaves_no_stale_reply(dataset, monkeypatch):
    monkeypatch.setattr(child, "_SECONDS", 0.1)
    os.kill(child._child.process.pid, signal.SIGSTOP)
    main = threading.main_thread().ident
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.3, signal.pthread_kill, (main, signal.SIGINT)).start()
        dataset[1]
    assert dataset[2] == {"id": 2}


def test_failing_to_start_is_no_damage(dataset, monkeypatch):
    child.stop()
    monkeypatch.setattr(child, "_PROGRAM", "raise SystemExit(1)")
    with pytest.raises(ChildProcessError, match="could not be started"):
        dataset[0]


def test_it_locks_no_file_and_closes_them_when_idle(tmp_path):
    path = plain_file(tmp_path / "t.h5", {"x": [1]})
    assert list(rs.open(path)) == [{"x": 1}]
    plain_file(path, {"x": [2]})
    assert list(rs.open(path)) == [{"x": 2}]
    process = psutil.Process(child._child.process.pid)
    soon(lambda: str(path) not in [file.path for file in process.open_files()])


ORPHANED = """
import signal
from recstream._formats.hdf5 import child
signal.signal(signal.SIGINT, lambda *_: None)
dataset = rs.open(sys.argv[1])
dataset[0]
pid = child._child.process.pid
os.killpg(0, signal.SIGINT)  # as a terminal does; this process has a group of its own
dataset[1]
print(pid, child._child.process.pid, "h5py" in sys.modules, flush=True)
os.kill(os.getpid(), signal.SIGKILL)
"""


@POSIX_ONLY
def test_it_misses_ctrl_c_and_ends_with_its_parent(dataset):
    result = run(ORPHANED, dataset.files[0], check=False, start_new_session=True)
    first, second, imported = result.stdout.split()
    assert (first, imported, result.stderr) == (second, "False", "")

    def has_ended():
        try:
            return psutil.Process(int(first)).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    soon(has_ended)


MEASURED = """
import re, resource
from recstream._formats.hdf5 import child
def peak(pid):
    return int(re.search(r"VmHWM:\\s*(\\d+)", open(f"/proc/{pid}/status").read())[1]) * 1024
dataset = rs.open(sys.argv[1])
dataset[0]
before = peak("self"), peak(child._child.process.pid)
size = sum(len(record["x"]) for record in dataset)
child.stop()
children = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
print(size, peak("self") - before[0], children - before[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.slow
@pytest.mark.parametrize("kind", ["fixed", "growing"])
def test_bounded(tmp_path, kind):
    """Rows that suddenly grow defeat any guess at how many make a block."""
    if kind == "fixed":
        with h5py.File(tmp_path / "t.h5", "w") as file:
            file["x"] = np.ones((200, 10**6), "u1")
    else:
        write(tmp_path / "t.h5", [{"x": b""}] * 500 + [{"x": bytes(10**6)}] * 200)
    size, parent, helper = map(int, run(MEASURED, tmp_path / "t.h5").stdout.split())
    os.remove(tmp_path / "t.h5")
    assert size == 200e6
    assert parent < 20e6
    assert helper < (20e6 if kind == "fixed" else 140e6)


@pytest.mark.slow
def test_a_row_larger_than_the_spare_memory(tmp_path):
    blob = bytes(range(256)) * 250_000
    write(tmp_path / "t.h5", [{"x": b"a"}, {"x": blob}])
    assert [record["x"] == blob for record in rs.open(tmp_path / "t.h5")] == [False, True]
    os.remove(tmp_path / "t.h5")
