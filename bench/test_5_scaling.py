"""How the writer scales with workers and with data, and how soon it starts."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import recstream as rs
from recstream._images import jpeg, png_encoder
from results import Check, times
from samples import photos, repeated
from writing import six_fields, write_each

ENCODING = """
import sys
import numpy as np
import recstream as rs

folder, format, count = sys.argv[1:]
photos = np.load(f"{folder}/photos.npy")
schema = {"image": rs.Image(format)}
with rs.RecordWriter(f"{folder}/data", schema, workers=2, if_exists="overwrite") as writer:
    for number in range(int(count)):
        writer.write({"image": photos[number % len(photos)]})
"""
FIRST_RECORD = """
import sys
import recstream as rs

with rs.RecordWriter(sys.argv[1], {"label": "int64"}) as writer:
    writer.write({"label": 1})
"""


@pytest.mark.parametrize("format", ["jpeg", "png"])
def test_two_workers(race, note, scaled, format):
    records = [{"image": pixels} for pixels in repeated(photos(), scaled(1200))]

    def on(workers):
        return lambda path: write_each(path, {"image": rs.Image(format)}, records, workers=workers)

    def alone_on(threads):
        """With no writer, which shows what the machine allows."""
        encode = partial(jpeg.encode, quality=95) if format == "jpeg" else png_encoder.encode

        def encode_half(start):
            for record in records[start::2]:
                encode(record["image"])

        def run(path):
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(encode_half, range(2)))

        return run

    outcomes = race(on(2), one=on(1), alone_1=alone_on(1), alone_2=alone_on(2), disk=False)
    gain = outcomes["one"].seconds / outcomes["ours"].seconds
    most = times(outcomes["alone_1"].seconds / outcomes["alone_2"].seconds)
    what = f"{format.upper()}, two workers against one (the codec alone: {most})"
    note(Check(what, times(gain), "1.8x", gain >= 1.8))


@pytest.mark.parametrize("format", ["jpeg", "png"])
def test_share_of_the_gil(note, scaled, folder, format):
    np.save(f"{folder}/photos.npy", photos())
    command = [sys.executable, "-c", ENCODING, folder, format, str(scaled(20_000))]
    share = samples(command, folder, "--gil") / samples(command, folder)
    note(Check(f"{format.upper()}, share of the GIL", f"{share:.1%}", "under 3%", share < 0.03))


def samples(command, folder, *options):
    """How often py-spy finds a thread running, imports aside."""
    spy = [Path(sys.executable).with_name("py-spy"), "record", "--format=raw", "--rate=200"]
    stacks = Path(folder, "stacks")
    subprocess.run([*spy, *options, "-o", stacks, "--", *command], capture_output=True)
    lines = stacks.read_text().splitlines()
    return sum(int(line.rpartition(" ")[2]) for line in lines if "importlib" not in line)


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
    note(Check("Examples, rate at ten times the data", f"{rate:.0%}", "90%", rate >= 0.9))


def test_starting(race, note, folder):
    # As in an installed package, whose modules are compiled once: here, by the first round.
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}

    def running(code):
        command = [sys.executable, "-c", code]
        return lambda path: subprocess.run([*command, path], env=environment, check=True)

    outcomes = race(running(FIRST_RECORD), numpy=running("import numpy"), disk=False)
    cost = outcomes["ours"].seconds / outcomes["numpy"].seconds
    note(Check("a first record, against `import numpy`", times(cost), "2x at most", cost <= 2))
