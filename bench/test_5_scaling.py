"""Measures how the writer scales with workers and with data, and how quickly it starts."""

import itertools
import os
import pickle
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import recstream as rs
from recstream._images.job import Job
from results import Check, times
from samples import photo_files, photos, repeated
from writing import six_fields, write_each

# Maps a task's name to the suffix of its files (None for arrays) and the arguments of `rs.Image`.
WORK = {
    "Resize JPEG files": ("jpg", {"max_side": 256}),
    "Resize PNG files": ("png", {"max_side": 256}),
    "Store JPEG files unchanged": ("jpg", {}),
    "Store PNG files unchanged": ("png", {}),
    "Encode pixels as JPEG": (None, {"format": "jpeg"}),
    "Encode pixels as PNG": (None, {"format": "png"}),
}
ENCODING = """
import pickle
import sys
import time
import recstream as rs

with open(f"{sys.argv[1]}/work", "rb") as file:
    values, field, seconds = pickle.load(file)
end = time.monotonic() + seconds
schema = {"image": field}
with rs.RecordWriter(f"{sys.argv[1]}/data", schema, workers=2, if_exists="overwrite") as writer:
    while time.monotonic() < end:
        for value in values:
            writer.write({"image": value})
"""
FIRST_RECORD = """
import sys
import recstream as rs

with rs.RecordWriter(sys.argv[1], {"label": "int64"}) as writer:
    writer.write({"label": 1})
"""


@pytest.fixture(params=WORK)
def work(request, folder):
    """Returns the task's name, a hundred input values, and the field."""
    suffix, arguments = WORK[request.param]
    files = suffix and photo_files(Path(folder, "photos"), 500, 375, 100, suffix)
    values = list(map(str, files)) if suffix else repeated(photos(), 100)
    return request.param, values, rs.Image(**arguments)


def test_two_workers(race, note, scaled, work):
    name, values, field = work
    count = scaled(600 if "PNG" in name else 2400)
    records = [{"image": value} for value in repeated(values, count)]

    def on(workers):
        return lambda path: write_each(path, {"image": field}, records, workers=workers)

    def alone_on(threads):
        """Does the image work without a writer, to show the best speedup on this machine."""

        def encode_half(start):
            for record in records[start::2]:
                field._encode(field._check(record["image"]), Job())

        def run(path):
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(encode_half, range(2)))

        return run

    outcomes = race(on(2), one=on(1), alone_1=alone_on(1), alone_2=alone_on(2), disk=False)
    gain = outcomes["one"].seconds / outcomes["ours"].seconds
    most = times(outcomes["alone_1"].seconds / outcomes["alone_2"].seconds)
    what = f"{name}: speedup from a second worker (image work alone: {most})"
    note(Check(what, times(gain), "at least 1.7x", gain >= 1.7))


def test_python_calls(note, folder, work):
    name, values, field = work

    def calls(count):
        records, counter = (
            [{"image": value} for value in repeated(values, count)],
            itertools.count(),
        )

        def profile(frame, event, argument):
            if event == "call":
                next(counter)

        threading.setprofile(profile)
        sys.setprofile(profile)
        try:
            write_each(Path(folder, "data"), {"image": field}, records, if_exists="overwrite")
        finally:
            sys.setprofile(None)
            threading.setprofile(None)
        return next(counter)

    calls(10)  # keeps the imports out of the counts below
    each = (calls(1100) - calls(100)) / 1000
    note(Check(f"{name}: Python calls per image", f"{each:.1f}", "at most 20", each <= 20))


def test_share_of_the_gil(note, scaled, folder, work):
    name, values, field = work
    Path(folder, "work").write_bytes(pickle.dumps((values, field, scaled(15))))
    command = [sys.executable, "-c", ENCODING, folder]

    def share(*options):
        return samples(command, folder, "--gil", *options) / samples(command, folder, *options)

    paused, unpaused = share(), share("--nonblocking")
    what = f"{name}: time holding the GIL (sampled without pausing: {unpaused:.1%})"
    note(Check(what, f"{paused:.1%}", "at most 5%", paused <= 0.05))


def samples(command, folder, *options):
    """Runs `command` under py-spy and returns the number of samples, excluding imports."""
    spy = [Path(sys.executable).with_name("py-spy"), "record", "--format=raw", "--rate=200"]
    stacks = Path(folder, "stacks")
    subprocess.run([*spy, *options, "-o", stacks, "--", *command], capture_output=True)
    # In nonblocking mode, py-spy may read a name while it changes, so it can hold any bytes.
    found = re.findall(rb"(?m)^(.*) (\d+)$", stacks.read_bytes())
    stacks.unlink()
    return sum(int(count) for stack, count in found if b"importlib" not in stack)


def test_ten_times_the_data(race, note, scaled):
    schema, distinct = six_fields(1000)
    few = repeated(distinct, scaled(500_000))
    many = few * 10
    outcomes = race(
        lambda path: write_each(path, schema, many),
        few=lambda path: write_each(path, schema, few),
        disk=False,
    )
    rate = 10 * outcomes["few"].seconds / outcomes["ours"].seconds
    what = "Write ten times as many Examples: relative records per second"
    note(Check(what, f"{rate:.0%}", "at least 90%", rate >= 0.9))


def test_starting(race, note, folder):
    # The untimed first round caches the bytecode, as installing the package would.
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}

    def running(code):
        command = [sys.executable, "-c", code]
        return lambda path: subprocess.run([*command, path], env=environment, check=True)

    outcomes = race(running(FIRST_RECORD), numpy=running("import numpy"), disk=False)
    cost = outcomes["ours"].seconds / outcomes["numpy"].seconds
    what = "Start Python and write one record: time relative to `import numpy`"
    note(Check(what, times(cost), "at most 2x", cost <= 2))
