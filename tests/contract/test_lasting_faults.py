"""Checkpoints, shuffles and appends, with a failed call or a power loss at every step."""

import contextlib
import errno
import os
import shutil
import sys
import threading
from dataclasses import replace

import psutil
import pytest

import recstream as rs
from contract.dealing import THOROUGH, share
from support import meddling
from support.faults import LOOKS
from support.fitting import fit
from support.lasting import EVERY_RUN, NEW, OLD, RUNS, check_what_is_left, labels
from support.power import PowerLoss, restore
from support.running import contents
from support.systems import POSIX_ONLY

pytestmark = [pytest.mark.timeout(0)] * THOROUGH


def clean_run(tmp_path, run, format, faults=None):
    """Returns the run's final output. `start` is the folder as it was before the run."""
    (start := tmp_path / "start").mkdir()
    run.prepare(start, format)
    shutil.copytree(start, clean := tmp_path / "clean")
    if faults:
        faults.log.clear()
    run.go(clean, format)
    return contents(clean)


@pytest.mark.sweep(most=4)
@EVERY_RUN
def test_every_call_fails(tmp_path, faults, sample, format, run):
    new = clean_run(tmp_path, run, format, faults)
    calls = list(faults.log)
    check_what_is_left(run, tmp_path / "clean", closed=True)  # which may start a reading process
    descriptors, threads = psutil.Process().num_fds(), threading.active_count()
    for number, call in sample(share(enumerate(calls), format), 4):
        folder = shutil.copytree(tmp_path / "start", tmp_path / "out")
        faults.fail_at(number, once=bool(number % 2))
        try:
            run.go(folder, format)
        except OSError as error:
            assert error.errno == errno.EIO, call
            closed = False
        else:
            closed = True
        faults.heal()
        assert psutil.Process().num_fds() == descriptors, (number, call)
        assert threading.active_count() == threads, (number, call)
        check_what_is_left(run, folder, closed)
        run.go(folder, format)
        assert contents(folder) == new, (number, call)
        shutil.rmtree(folder)


@pytest.mark.sweep(most=1)
@pytest.mark.parametrize("name", ["append", "append to one file"])
def test_an_addition_with_no_name_that_fails_is_not_added_twice(
    tmp_path, faults, sample, format, name
):
    run = replace(RUNS[name], options={"if_exists": "append"})
    new = clean_run(tmp_path, run, format, faults)
    for number, call in sample(share(enumerate(faults.log), format)):
        folder = shutil.copytree(tmp_path / "start", tmp_path / str(number))
        faults.fail_at(number, once=True)
        try:
            run.go(folder, format)
        except OSError:
            faults.heal()
            run.go(folder, format)
            assert contents(folder) == new, (number, call)
        faults.heal()
        assert labels(folder / "t") == OLD + NEW, (number, call)


@pytest.mark.skipif(sys.platform != "linux", reason="uses /proc")
@pytest.mark.sweep(most=4)
@EVERY_RUN
def test_the_power_fails_at_every_step(tmp_path, monkeypatch, sample, format, run):
    new = clean_run(tmp_path, run, format)
    shutil.copytree(tmp_path / "start", tmp_path / "disk/out")
    with monkeypatch.context() as patch:
        disk = PowerLoss(patch, tmp_path / "disk")
        try:
            run.go(tmp_path / "disk/out", format)
            after_close = disk.possible()
        finally:
            disk.stop()
    for number, tree in enumerate([*after_close, *sample(share(disk.trees, format), 4)]):
        folder = restore(tree, tmp_path / str(number)) / "out"
        check_what_is_left(run, folder, closed=tree in after_close)
        run.go(folder, format)
        assert contents(folder) == new, tree


@pytest.mark.skipif(sys.platform != "linux", reason="uses /proc")
@pytest.mark.parametrize("shuffle", [False, True])
def test_a_checkpoint_outlasts_a_power_loss(tmp_path, monkeypatch, format, shuffle):
    """The sweep above would pass if every checkpoint were lost, and the run began again."""
    (root := tmp_path / "disk").mkdir()
    options = {"format": format, "checkpoint_seconds": 0, "shuffle": shuffle}
    with monkeypatch.context() as patch:
        disk, trees = PowerLoss(patch, root), []
        try:
            with rs.RecordWriter(root / "t", **options) as writer:
                for number in range(3):
                    writer.write(fit(format, {"label": number, "x": 0}))
                    writer.flush()
                    trees.append(disk.possible()[0])
        finally:
            disk.stop()
    for number, tree in enumerate(trees):
        folder = restore(tree, tmp_path / str(number))
        assert rs.salvage(folder / "t", folder / "t").records == number + 1


@POSIX_ONLY
@pytest.mark.sweep(most=3)
@pytest.mark.parametrize("name", ["checkpoints", "shuffle", "append", "append to one file"])
def test_a_staged_file_is_harmed_at_every_step(tmp_path, faults, sample, format, name):
    new = clean_run(tmp_path, run := RUNS[name], format, faults)
    steps = [number for number, (call, _) in enumerate(faults.log) if call not in LOOKS]
    for turn, number in sample(enumerate(steps), 4):
        folder = shutil.copytree(tmp_path / "start", tmp_path / "out")
        harmed = []

        def before(call, name, turn=turn, number=number, folder=folder, harmed=harmed):
            staged = len(faults.log) == number + 1 and sorted(folder.glob("_t.partial/*"))
            if staged:
                harmed += call, name, staged[turn // 3 % len(staged)]
                [meddling.cut, meddling.replace, os.remove][turn % 3](harmed[-1])

        faults.log.clear()
        faults.before = before
        with contextlib.suppress(rs.DisturbedError):
            run.go(folder, format)
        faults.heal()
        check_what_is_left(run, folder)
        run.go(folder, format)
        assert contents(folder) == new, harmed
        shutil.rmtree(folder)
