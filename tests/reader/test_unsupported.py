"""A valid file or image of an unsupported kind is never reported as damaged."""

import bz2
import gzip
import io
import lzma
import pickle
import re
import struct
import tarfile
import zipfile

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image

import recstream as rs
from support import oracle
from support.errors import raises
from support.folders import encoded
from support.running import names, write
from support.samples import photo

FRAMES = oracle.frame(b"payload") * 3
LABELS = struct.pack(">2I", 0x0801, 3) + bytes(3)
TABLE = pa.table({"x": [1, 2]})
BLAME = re.compile("damage|restore|lost|checksum|salvage")


def made(write):
    write(file := io.BytesIO())
    return file.getvalue()


def zipped(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("train.tfrecord", FRAMES)


def tarred(file):
    with tarfile.open(fileobj=file, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("empty"))


def arrow(new):
    return made(lambda file: new(file, TABLE.schema).close())


KINDS = [
    ("zstd", pa.compress(FRAMES, "zstd", asbytes=True)),
    ("LZ4", pa.compress(FRAMES, "lz4", asbytes=True)),
    ("bzip2", bz2.compress(FRAMES)),
    ("xz", lzma.compress(LABELS)),
    ("LZMA", lzma.compress(LABELS, lzma.FORMAT_ALONE)),
    ("zip", made(zipped)),
    ("tar", made(tarred)),
    ("tar", gzip.compress(made(tarred))),
    ("zip archive inside gzip", gzip.compress(made(zipped))),
    ("Arrow", arrow(pa.ipc.new_file)),
    ("Arrow", arrow(pa.ipc.new_stream)),
    ("npy", made(lambda file: np.save(file, [1]))),
    ("npz", made(lambda file: np.savez(file, x=[1]))),
    ("pickle", pickle.dumps(list(range(9)), 4)),
    ("image", encoded(photo())),
]


def assert_unsupported(path, kind, out):
    for use in (rs.open, lambda path: rs.salvage(path, out / "saved")):
        with raises(rs.UsageError, f"{kind}.*not supported"):
            use(path)
    (info,), report = rs.info(path), rs.verify(path, deep=True)
    assert (info.state, info.format, info.records, info.problems) == ("unproven", None, None, [])
    (note,), (problem,) = info.notes, report.problems
    assert note == str(problem) and kind in problem.reason and not BLAME.search(problem.reason)
    assert not any("saved" in name for name in names(out))


@pytest.mark.parametrize("name", ["data", "t.tfrecord", "t-labels-idx1-ubyte", "t.h5"])
def test_a_container_is_named_whatever_the_file_is_called(tmp_path, name):
    for kind, content in KINDS:
        (tmp_path / name).write_bytes(content)
        assert_unsupported(tmp_path / name, kind, tmp_path)


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_text_is_damage_only_under_a_datasets_name(tmp_path, compress):
    for name in ("rows.csv", "t.tfrecord"):
        (tmp_path / name).write_bytes(compress("id,name\r\n1,é\r\n".encode()))
    assert_unsupported(tmp_path / "rows.csv", "text", tmp_path)
    assert rs.info(tmp_path / "t.tfrecord")[0].state == "damaged"


def test_one_shard_among_others(tmp_path):
    (tmp_path / "t-00000-of-00002").write_bytes(FRAMES)
    (tmp_path / "t-00001-of-00002").write_bytes(bz2.compress(FRAMES))
    with raises(rs.UsageError, "00001-of-00002: .*bzip2"):
        list(rs.open(tmp_path / "t"))
    assert rs.info(tmp_path / "t")[0].state == "unproven"
    for report in (rs.verify(tmp_path / "t"), rs.salvage(tmp_path / "t", tmp_path / "out")):
        (problem,) = report.problems
        assert report.records == 3 and not BLAME.search(problem.reason)


def test_one_column_among_others(tmp_path):
    (tmp_path / "t-images-idx1-ubyte").write_bytes(LABELS)
    (tmp_path / "t-labels-idx1-ubyte").write_bytes(lzma.compress(LABELS))
    with raises(rs.UsageError, "labels-idx1-ubyte: .*xz"):
        rs.open(tmp_path / "t")
    assert list(rs.open(tmp_path / "t", fields=["images"])) == [{"images": 0}] * 3


def test_a_folder_says_what_it_holds_instead(tmp_path):
    (tmp_path / "data-00000-of-00001.arrow").write_bytes(arrow(pa.ipc.new_stream))
    with raises(FileNotFoundError, "Arrow.*convert table"):
        rs.open(tmp_path)


def test_a_file_that_replaced_a_listed_one_is_damage(tmp_path):
    write(tmp_path / "t", [b"payload"])
    (tmp_path / "t").write_bytes(bz2.compress(FRAMES))
    assert rs.info(tmp_path / "t")[0].state == "damaged"


def test_a_length_that_looks_like_a_signature_is_damage(tmp_path):
    frame = bytearray(oracle.frame(bytes(0x909D1F)))  # as Unix compress starts
    frame[9] ^= 1
    (tmp_path / "t.tfrecord").write_bytes(frame + FRAMES)
    assert rs.salvage(tmp_path / "t.tfrecord", tmp_path / "out").records == 3


def tiff(code, value):
    """Returns a TIFF in which one tag has a different value."""
    data = made(lambda file: Image.new("L", (4, 4)).save(file, "TIFF"))
    start = data.index(struct.pack("<HHI", code, 3, 1)) + 8
    return data[:start] + struct.pack("<H", value) + data[start + 2 :]


IMAGES = {
    "HEIC": b"\0\0\0\x18ftypheic\0\0\0\0mif1heic",
    "JPEG XL": b"\0\0\0\x0cJXL \r\n\x87\n\0\0\0\x14ftypjxl ",
    "DICOM": bytes(128) + b"DICM",
    "12": encoded(photo()).replace(b"\xff\xc0\0\x11\x08", b"\xff\xc1\0\x11\x0c"),
    "floating-point": made(lambda file: Image.new("F", (4, 4)).save(file, "TIFF")),
    "compression": tiff(259, 50002),  # JPEG XL
}


@pytest.mark.parametrize("kind", IMAGES)
def test_an_image_codec_that_is_lacking(tmp_path, kind):
    write(path := tmp_path / "t", [{"image/encoded": x} for x in (encoded(photo()), IMAGES[kind])])
    with raises(rs.UsageError, f"record 1: .*{kind}"):
        list(rs.open(path, decode=True))
    (problem,) = rs.verify(path, deep=True).problems
    assert kind in problem.reason and not BLAME.search(problem.reason)


def test_a_cut_image_of_such_a_codec_is_still_damaged(tmp_path):
    images = encoded(photo()), IMAGES["compression"][:-1]
    write(tmp_path / "t", [{"image/encoded": each} for each in images])
    with raises(rs.CorruptDataError, "damaged", record=1):
        list(rs.open(tmp_path / "t", decode=True))
