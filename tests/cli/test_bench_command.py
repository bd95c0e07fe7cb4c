"""`recstream bench`. Nothing here depends on how fast the machine is."""

import dataclasses
import errno
import io
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image

from recstream._cli.bench import child, disk, display, samples, schedule, scratch, timing, workloads
from recstream._cli.bench.advice import advise
from recstream._cli.bench.results import Disk, Measured, Place, Results, Trial
from recstream._cli.bench.verdict import bottleneck, limit_of
from recstream._platform import peak_memory

MB = 1_000_000


@pytest.fixture
def bench(cli, monkeypatch):
    """Runs the command with tiny runs and two CPUs, and checks that it leaves nothing."""
    monkeypatch.setattr(scratch, "most_bytes", lambda place: MB)
    monkeypatch.setattr(schedule, "usable_cpus", lambda: 2)

    def run(*args, status=0):
        before = sorted(Path().rglob("*"))
        done = cli("bench", "--seconds", 1, *args, status=status)
        assert sorted(Path().rglob("*")) == before
        return done

    return run


def failing(code):
    def fail(*args, **options):
        raise OSError(code, os.strerror(code))

    return fail


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_it_measures_everything(bench):
    Path("mine").write_text("kept")
    found = bench("--json").json
    assert found["ok"] and found["path"] == os.getcwd() and not found["skipped"]
    assert found["disk"]["buffered"] > 0
    assert [each["name"] for each in found["workloads"]] == list(workloads.TITLES)
    assert [each["workers"] for each in found["scaling"]] == [1, 2]
    assert max(each["memory"] for each in found["workloads"]) > MB
    stored = {each["name"]: each["size"] / each["records"] for each in found["workloads"]}
    assert stored["tfrecord_batch"] == stored["tfrecord"]
    assert 0.4 < stored["tfrecord_gzip"] / stored["tfrecord"] < 0.6
    assert stored["jpeg"] < stored["png"] < stored["raw"]


def test_what_hangs_is_ended_and_listed(bench, monkeypatch):
    monkeypatch.setattr(schedule, "_OVERTIME_SECONDS", 0)
    monkeypatch.setattr(schedule, "_disk", lambda *args: Disk(MB, None))
    monkeypatch.setattr(timing, "measure", lambda *args: time.sleep(1000))
    text = bench().out
    assert "Skipped    out of time for: TFRecord; " in text and "direct is not supported" in text
    assert "Bottleneck" not in text


@pytest.mark.parametrize(
    ("folder", "status", "cure"), [("absent", 2, "does not exist"), ("file", 2, "Name a folder")]
)
def test_a_wrong_folder_is_refused(bench, folder, status, cure):
    Path("file").touch()
    done = bench(folder, "--json", status=status)
    assert done.err.startswith(f"Error: {folder}") and cure in done.err
    assert done.json == {"ok": False, "error": done.err.removeprefix("Error: ").strip()}


def test_a_read_only_folder_is_refused(bench, monkeypatch):
    monkeypatch.setattr(tempfile, "mkdtemp", failing(errno.EROFS))
    assert "Read-only file system. Name a folder that you may write" in bench(status=1).err


def test_free_space_is_checked_first(bench, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=5 * MB))
    monkeypatch.setattr(tempfile, "mkdtemp", pytest.fail)
    assert "5.0 MB free, and measuring needs 100.0 MB. Free some" in bench(status=1).err


def test_a_disk_that_fills_is_reported(bench, faults):
    def fill_up(call, name):
        if call == "pwritev":
            failing(errno.ENOSPC)()

    faults.before = fill_up
    error = bench("--json", status=1).json["error"]
    assert error == ".: No space left on device. Free some space, or name another folder"


def test_a_killed_measurement_is_reported(bench, monkeypatch):
    monkeypatch.setattr(schedule, "_disk", lambda *args: os.kill(os.getpid(), signal.SIGKILL))
    assert "died with status -9" in bench(status=1).err


@pytest.mark.parametrize(
    ("stop", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGHUP, 143)]
)
def test_a_signal_leaves_nothing(bench, monkeypatch, request, stop, status):
    def stopped(room, *args):
        Path(room, "half").touch()
        os.kill(os.getppid(), stop)
        time.sleep(1000)

    def remove(path, real=shutil.rmtree):
        signal.raise_signal(stop)  # a second signal from an impatient user
        real(path)

    # The tests may have been started with these ignored.
    handlers = {signal.SIGINT: signal.default_int_handler, signal.SIGHUP: signal.SIG_DFL}
    for number, handler in handlers.items():
        usual = signal.signal(number, handler)
        request.addfinalizer(lambda number=number, usual=usual: signal.signal(number, usual))
    monkeypatch.setattr(schedule, "_disk", stopped)
    monkeypatch.setattr(scratch, "shutil", SimpleNamespace(**vars(shutil) | {"rmtree": remove}))
    assert bench("--json", status=status).json["ok"] is False


def test_other_commands_do_not_load_it():
    code = "import sys, recstream._cli; print([m for m in sys.modules if '.bench.' in m])"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert loaded == "['recstream._cli.bench.command']\n"


def test_each_child_has_its_own_peak_of_memory():
    def growth():
        before = peak_memory()
        b"x" * (50 * MB)
        return peak_memory() - before

    b"x" * (100 * MB)
    assert 40 * MB < child.in_child(growth, time.monotonic() + 60) < 60 * MB


@pytest.mark.parametrize("direct", [False, True])
def test_the_probe_writes_incompressible_bytes(tmp_path, direct):
    path, size = tmp_path / "plain", 5 << 20
    if direct and not disk.takes_direct(path):
        pytest.skip("no direct writes here")
    disk.write_and_sync(path, size, direct=direct)
    assert path.stat().st_size == size
    assert len(zlib.compress(path.read_bytes()[-MB:], 1)) > MB


def test_refused_direct_writes_are_no_failure(tmp_path, monkeypatch):
    monkeypatch.setattr(disk._platform, "fsync", failing(errno.EINVAL))
    assert not disk.takes_direct(tmp_path / "plain")
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(("rate", "latency"), [(MB, 0), (5 * MB, 0.01), (5000 * MB, 0.001)])
def test_the_probe_keeps_to_its_time_and_size(tmp_path, monkeypatch, rate, latency):
    sizes = []

    def write(path, size, direct):
        path.touch()
        sizes.append(size)
        return latency + size / rate

    def now():
        return len(sizes) * latency + sum(sizes) / rate

    monkeypatch.setattr(disk, "write_and_sync", write)
    monkeypatch.setattr(disk, "time", SimpleNamespace(monotonic=now))
    found = disk.plain_rate(tmp_path / "plain", 3, 512 * MB, direct=False)
    assert found == pytest.approx(rate, rel=0.05)
    assert now() < 3.5 and max(sizes) <= 512 * MB


def test_a_run_is_no_more_than_the_disk_takes_in_its_time():
    assert schedule.allow(3, 0.01, 5, 500) == timing.Allowance(runs=3, seconds=1, rounds=5)
    assert schedule.allow(3, 0.01, 5000, 500).rounds == 500
    assert schedule.allow(3, 1, 0.1, 500) == timing.Allowance(runs=1, seconds=3, rounds=1)


@pytest.mark.parametrize("counts", [[1], [1, 2], [1, 2, 4, 6], [1, 2, 4, 8, 16, 32, 64]])
def test_workers_double_up_to_the_cpus(counts):
    assert schedule.worker_counts(counts[-1]) == counts


def test_the_pixels_compress_as_a_photo_does():
    pixels, png = samples.photo(0), io.BytesIO()
    Image.fromarray(pixels).save(png, "PNG")
    assert len(samples.jpeg(pixels)) == pytest.approx(50_000, rel=0.15)
    assert png.tell() == pytest.approx(300_000, rel=0.15)


def row(name="idx", records=1000, *, workers=4, mb=10, caller=0.1, encoders=0.0, io=0.1, cpu=0.2):
    """Returns a trial that lasted one second."""
    return Measured(
        name, workers, Trial(records, mb * MB, 1, caller, encoders, io, cpu), 3, 20 * MB
    )


def given(*rows, scaling=(), **changes):
    """Returns results for four CPUs and a disk of 100 MB/s."""
    by_name = {each.name: each for each in rows}
    place, plain = Place("/data", "ext4", 10**12), Disk(60 * MB, 100 * MB)
    return dataclasses.replace(Results(place, 4, plain, 0.01, by_name, scaling, [], 30), **changes)


@pytest.mark.parametrize(
    ("measured", "limit"),
    [
        (row(mb=95, caller=0.8, io=1), "disk"),
        (row(mb=50, io=0.95), "disk"),
        (row(mb=75, caller=0.98, io=0.8, cpu=1.2), "caller"),
        (row(encoders=3.8, cpu=3.9), "encoders"),
        (row(encoders=0.95, cpu=1, workers=1), "encoders"),
        (row(encoders=2.4, io=1, cpu=3.8), "encoders"),
        (row(mb=50, caller=0.4, io=0.95, cpu=1.3), "I/O thread"),
        (row(mb=24, caller=0.5, io=1, cpu=1), "I/O thread"),
        (row("hdf5_gzip", encoders=2, io=1, cpu=2.2), "mixed"),
        (row("raw", encoders=2, io=1, cpu=2.2), "disk"),
        (row(mb=50, caller=0.5, io=0.5), "mixed"),
    ],
)
def test_the_limit_is_the_busiest_part(measured, limit):
    assert limit_of(measured, given()) == limit
    assert limit_of(measured, given(publish_seconds=0.6)) == "syncs"


def test_the_bottleneck_is_the_most_frequent_limit_that_has_a_name():
    rows = [row("a", caller=1), row("b", mb=99), row("c", mb=99), row("d"), row("e"), row("f")]
    assert bottleneck(given(*rows)) == "disk"


def jpeg_scaling(*rates, free_cpus=4):
    return [
        row("jpeg", rate, workers=2**n, encoders=2**n, cpu=min(2**n, free_cpus))
        for n, rate in enumerate(rates)
    ]


@pytest.mark.parametrize(
    ("results", "words"),
    [
        (given(row(mb=99), place=Place("/", "tmpfs", 1)), "in RAM (tmpfs)"),
        (given(publish_seconds=2), "takes 2.0 s"),
        (given(row(mb=99)), "faster file system"),
        (given(row("hdf5"), row("hdf5_gzip", 1900)), "HDF5 1.9x faster"),
        (given(row("tfrecord"), row("tfrecord_gzip", 250)), "TFRecord 4.0x slower"),
        (given(row("tfrecord", caller=1), row("tfrecord_batch", 3000)), "write_batch: it is 3.0x"),
        (given(row("tfrecord", caller=1), row("tfrecord_batch", 900)), "work of your own"),
        (given(scaling=jpeg_scaling(100, 200, 390)), "more CPUs should help"),
        (given(scaling=jpeg_scaling(100, 200, 205)), "workers=2"),
        (given(scaling=jpeg_scaling(100, 105, 105, free_cpus=1)), "only 1.0 of 4 CPUs"),
        (given(row("jpeg_kept"), row("jpeg_header", 3000)), 'check="header" is 3.0x'),
        (given(row("jpeg"), row("jpeg_kept", 2000)), "keeping them is 2.0x"),
        (given(row("jpeg"), row("png", 200)), "5.0x as fast as PNG"),
    ],
)
def test_each_finding_gets_its_advice_and_no_other(results, words):
    (sentence,) = advise(results)
    assert words in sentence


def test_small_differences_and_runs_that_were_mostly_syncs_get_no_advice():
    assert not advise(given(*(row(name, 1000 + 20 * n) for n, name in enumerate(workloads.TITLES))))
    (sentence,) = advise(given(row("hdf5"), row("hdf5_gzip", 2000), publish_seconds=0.9))
    assert sentence.startswith("Syncs are slow")


@pytest.mark.parametrize("columns", [60, 80])
def test_the_text_fits_a_terminal_and_obeys_no_name(terminal, columns):
    rows = [row(name, 123_456_789, mb=12_345) for name in workloads.TITLES]
    rows[0] = row("tfrecord", mb=50, caller=0.4, io=0.95, cpu=1.3)
    place = Place("/[red]\x1b[2J", "tmpfs", 10**12)
    results = given(*rows, scaling=jpeg_scaling(100, 200, 390), place=place)
    text = terminal(columns, lambda: display.show(results))
    assert max(map(len, text.splitlines())) <= columns
    all_but_one = f"The disk in {len(rows) - 1} of {len(rows)}"
    for words in (r"/[red]\x1b[2J", "123,000,000", "3.9x", all_but_one, "generated"):
        assert words in text
