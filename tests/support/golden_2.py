"""The programs that wrote `tests/golden/v2`. Neither they nor those files may change.

Each program runs to its end, or stops in the state that it is named after. A second run finishes.
"""

import contextlib
import sys
from pathlib import Path
from unittest import mock

import recstream as rs
from recstream import _platform, convert
from support.golden import BAD, COUNT, DATASETS, record, replace_all_but


def write(path, numbers, stop=False, **more):
    schema, options = DATASETS[path.name]
    with rs.RecordWriter(path, schema, on_error="skip", **options, **more) as writer:
        writer.write_many(record(number, schema) for number in numbers)
        if stop:
            raise InterruptedError
    return writer


def checkpoint(path, stop):
    return write(path, range(4 if stop else COUNT), stop, if_exists="resume", checkpoint_seconds=30)


def spooling(path, stop):
    return write(
        path, range(4 if stop else COUNT), stop, if_exists="resume", shuffle=True, shards=2
    )


def spooled(path, stop):
    real = _platform.open

    def open_all_but_the_second_shard(name, *arguments):
        if stop and "00001." in str(name):
            raise InterruptedError
        return real(name, *arguments)

    with mock.patch.object(_platform, "open", open_all_but_the_second_shard):
        return spooling(path, stop=False)


def adding(path, stop):
    write(path, range(2), if_exists="append", append_id="first", shard_records=3)
    named = {"if_exists": "append", "append_id": "second", "checkpoint_seconds": 30}
    return write(path, range(2, 4 if stop else COUNT), stop, **named)


def added(path, stop):
    return adding(path, stop=False)


def publishing(path, stop):
    with mock.patch.object(_platform, "replace", replace_all_but("00002-of" if stop else "\0")):
        return added(path, stop)


def parts(path):
    """Finished, and not merged."""
    for index, numbers in enumerate([range(4), range(4, COUNT)]):
        write(path, numbers, part=(index, 2), if_exists="resume")


EPISODE = {
    "about": {"when": "datetime64[s, UTC]", "sound": rs.File("wav")},
    "steps": rs.Sequence({"said": "str", "at": {"x": "float32"}}),
}
EPISODES = [
    {"about": {"when": count, "sound": b"RIFF"}, "steps": [{"said": "é", "at": {"x": 0.5}}] * count}
    for count in range(3)
]


def episodes(folder):
    for name in ("a.tfrecord", "a.h5"):
        with rs.RecordWriter(folder / name, EPISODE, if_exists="append") as writer:
            writer.write_many(EPISODES)


def splits(folder, weeks):
    """A converter's list of inputs, by which it knows the first week's file and its classes."""
    for week in weeks:
        rows = (f"{number},{number % 2}" for number in range(10 * week, 10 * week + 10))
        (table := folder / f"week{week}.csv").write_bytes("\n".join(["id,label", *rows]).encode())
        options = {"splits": "a=0.7,b=0.3", "stratify": True, "if_exists": "append"}
        convert.table(table, folder / "{split}", **options)
        table.unlink()


# The program, the dataset, and the inputs that are done.
RUNS = [(checkpoint, name, 4) for name in DATASETS]
RUNS += [(added, name, 4) for name in ("plain.tfrecord", "plain", "zipped.h5")]
RUNS += [(each, "plain.tfrecord", done) for each, done in [(spooling, 4), (adding, 2)]]
RUNS += [(spooled, "plain.h5", COUNT), (publishing, "plain.tfrecord", 4)]
NUMBERS = [number for number in range(COUNT) if number != BAD]

if __name__ == "__main__":
    for program, name, _ in RUNS:
        with contextlib.suppress(InterruptedError):
            program(Path(sys.argv[1], program.__name__, name), stop=True)
    Path(sys.argv[1], "splits").mkdir()
    splits(Path(sys.argv[1], "splits"), weeks=[0])
    episodes(Path(sys.argv[1], "episodes"))
    parts(Path(sys.argv[1], "parts", "plain.tfrecord"))
