"""`recstream head`."""

from pathlib import Path

import numpy as np
import pytest

import recstream as rs
from support import oracle
from support.folders import encoded
from support.running import numbered, write
from support.samples import photo

JPEG = encoded(photo())
HEADER = {"format": "JPEG", "height": 48, "width": 64, "mode": "RGB", "size": len(JPEG)}


@pytest.mark.parametrize("format", ["tfrecord", "hdf5"])
@pytest.mark.parametrize(
    ("field", "value", "text", "data"),
    [
        (rs.Image(), JPEG, "JPEG image, 48x64 RGB, ", HEADER),
        ("bytes", JPEG, "JPEG image, 48x64 RGB, ", HEADER),
        (
            "bytes",
            JPEG[:5],
            r"b'\xff\xd8\xff\xe0\x00'",
            {"size": 5, "start": "\\xff\\xd8\\xff\\xe0\0"},
        ),
        ("bytes", b"a" * 5000, "aaa'... 5.0 kB", {"size": 5000, "start": "a" * 60}),
        ("str", "猫", "'猫'", "猫"),
        ("str", "a" * 5000, "'... 5,000 characters", {"length": 5000, "start": "a" * 60}),
        (rs.Label(["cat", "dog"], start=1), "dog", "2 (dog)", {"id": 2, "name": "dog"}),
        ("float32", 0.1, "x  0.1\n", pytest.approx(0.1)),
        ("float64", np.nan, "nan", "nan"),
        (
            rs.Array("int16", (50, 2)),
            np.arange(100).reshape(50, 2),
            "int16 (50, 2) [0, 1, 2, 3, 4, 5, 6, 7, ...]",
            {"dtype": "int16", "shape": [50, 2], "first": list(range(8))},
        ),
        (
            rs.Array("float32", (None,)),
            [np.inf],
            "float32 (1,) [inf]",
            {"dtype": "float32", "shape": [1], "first": ["inf"]},
        ),
        (
            rs.Sequence(rs.Label(["a"])),
            ["a"] * 4,
            "list of 4 [0 (a); 0 (a); 0 (a); ...]",
            {"length": 4, "first": [{"id": 0, "name": "a"}] * 3},
        ),
    ],
    ids=lambda value: type(value).__name__,
)
def test_previews(cli, format, field, value, text, data):
    write("train", [{"x": value}], {"x": field}, format=format)
    shown = cli("head", "train").out
    assert text in shown and len(shown) < 120
    assert cli("head", "train", "--json").json == {"ok": True, "records": [{"x": data}]}


def test_raw_pixels(cli):
    write("a", [{"x": photo()}], {"x": rs.Image("raw", describe=True)})
    assert "raw pixels, 9.2 kB" in cli("head", "a").out
    write("b", [{"x": photo()}], {"x": rs.Image("raw")}, format="idx")
    assert "uint8 (48, 64, 3) [" in cli("head", "b").out


@pytest.mark.parametrize(
    ("args", "count"), [("", 3), ("-n 0", 0), ("-n 4", 4), (f"-n {10**30}", 5)]
)
def test_the_count_runs_over_shards(cli, args, count):
    files = write("train", numbered(5), shard_records=2, compression="gzip").files
    assert cli("head", *files, *args.split(), "--json").json["records"] == numbered(count)


def test_payloads(cli):
    write("a", [b"plain"])
    assert cli("head", "a").out == "Record 0  b'plain'\n"
    write("b", numbered(1))
    assert cli("head", "b", "--no-parse").out.startswith(r"Record 0  b'\n")


def test_an_empty_dataset_says_so(cli):
    write("train", [], {"id": "int64"}, total=0)
    assert "no records" in cli("head", "train").out


def test_records_before_damage_are_shown(cli):
    Path("a.tfrecord").write_bytes((oracle.frame(b"plain") * 3)[:-2])
    done = cli("head", "a.tfrecord", status=1)
    assert "Record 1" in done.out and "record 2" in done.err
    assert cli("head", "a.tfrecord", "--json", status=1).json["ok"] is False
