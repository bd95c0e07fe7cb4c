"""`recstream verify`."""

import glob
import gzip
import os
import zlib
from pathlib import Path

import pytest

import recstream as rs
from support import oracle
from support.folders import encoded
from support.running import numbered, write
from support.samples import photo

FRAME = oracle.frame(b"payload")


@pytest.mark.parametrize("format", ["tfrecord", "idx", "hdf5"])
def test_sound_then_short_of_a_shard(cli, format):
    writer = write("train", numbered(10), format=format, shard_records=4)
    for paths in (["train"], ["."], ["train*"], sorted(glob.glob("train*"))):
        assert cli("verify", *paths).out.split() == ["Valid", "10", "records", "in", "3", "files"]
    report = cli("verify", "train", "--deep", "--json").json
    assert report == {"ok": True, "records": 10, "files": writer.files, "problems": [], "notes": []}
    os.remove(writer.files[1])
    for paths in (["train"], sorted(glob.glob("train*"))):
        assert f"{writer.files[1]}: this shard is missing" in cli("verify", *paths, status=1).out


def test_damage_has_its_file_record_and_offset(cli):
    (path,) = write("train", [b"payload"] * 5).files
    Path(path).write_bytes(FRAME * 3 + FRAME.replace(b"pay", b"pax") + FRAME)
    text = cli("verify", "train", status=1).out
    assert f"{path}, record 3, offset {3 * len(FRAME)}: " in text
    assert "1 problem; 4 valid records" in text
    report = cli("verify", "train", "--json", status=1).json
    (problem,) = report["problems"]
    assert (problem["file"], problem["record"], problem["offset"]) == (path, 3, 3 * len(FRAME))
    assert report["ok"] is False


def test_a_long_list_is_capped_but_not_in_json(cli):
    Path("a.tfrecord").write_bytes((FRAME + FRAME.replace(b"pay", b"pax")) * 50)
    text = cli("verify", "a.tfrecord", status=1).out
    assert "and 30 more" in text and len(text.splitlines()) < 25
    assert len(cli("verify", "a.tfrecord", "--json", status=1).json["problems"]) == 50


def test_only_deep_decodes_images(cli):
    jpeg = encoded(photo())
    records = [{"image": jpeg}, {"image": jpeg[:-200]}]
    write("train", records, {"image": rs.Image(check="header")})
    cli("verify", "train")
    text = cli("verify", "train", "--deep", status=1).out
    assert "record 1" in text and "'image'" in text


@pytest.mark.parametrize("command", ["info", "verify"])
@pytest.mark.parametrize(
    ("name", "compress", "codec", "option"),
    [
        ("a.tfrecord", gzip.compress, "gzip-compressed", "GZIP"),
        ("a.tfrecord", zlib.compress, "zlib-compressed", "ZLIB"),
        ("a.tfrecord.gz", zlib.compress, "zlib-compressed", "ZLIB"),
        ("a.tfrecord.gz", bytes, "not compressed", ""),
    ],
)
def test_a_name_that_belies_the_codec(cli, command, name, compress, codec, option):
    Path(name).write_bytes(compress(FRAME * 3))
    text = cli(command, name).out
    assert f"{name} is {codec}" in text
    assert f'compression_type="{option}"' in text
