"""`convert.dataset`."""

import gzip
import os
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image

import recstream as rs
from recstream import convert
from support import oracle
from support.conversions import check_resume, plain
from support.errors import raises
from support.folders import encoded
from support.running import contents, manifest, names, numbered, write
from support.samples import photo
from support.systems import POSIX_ONLY

pytestmark = pytest.mark.usefixtures("quick_syncs")


def sideways_jpeg():
    exif = Image.Exif()
    exif[0x0112] = 6
    return encoded(photo(), exif=exif)


def write_detection(path, layout="xyxy", extra="int64", key="x", **image):
    box = {"xyxy": (0, 7.3, 31.1, 48), "yxyx": (7.3, 0, 48, 31.1)}.get(layout, (16.1, 9, 7.7, 5.3))
    schema = {
        "image/encoded": rs.Image(**image, describe=True),
        "object": rs.Boxes(
            ["cat", "dog"], image="image/encoded", layout=layout, extra={key: extra}
        ),
        "mask": rs.Mask(image="image/encoded"),
        "steps": rs.Sequence(rs.Array("float32", 2)),
        "label": rs.Label({"a": 1, "b": 5}),
    }
    size = (48, 64) if image.get("exif") == "ignore" else (64, 48)
    with rs.RecordWriter(path, schema, metadata={"v": 2, "listing": "mine"}) as writer:
        writer.attach("label_map.pbtxt", "map")
        writer.attach(f"_{path.name}.findings.jsonl", "{}\n")
        for n in range(3):
            writer.write(
                {
                    "image/encoded": sideways_jpeg(),
                    "object": [("dog", box, n if extra == "int64" else b"left")] * n,
                    "mask": np.arange(48 * 64).reshape(size) % (9 + 300 * n),
                    "steps": [[n, 0.1]] * n,
                    "label": "b",
                }
            )
    return path


@pytest.mark.parametrize(
    ("layout", "image"),
    [
        ("xyxy", {}),
        ("yxyx", {"exif": "ignore"}),
        ("xywh", {"format": "jpeg", "max_side": 37, "quality": 50}),
        ("cxcywh", {"format": "png", "size": (21, 13), "mode": "L"}),
        ("xyxy", {"format": "raw", "max_side": 30}),
    ],
)
def test_through_hdf5_and_back_changes_no_byte(src, out, layout, image):
    source = write_detection(src / "old", layout, **image)
    report = convert.dataset(source, src / "between/t.h5")
    assert "'object/class/text'" in report.notes[0] and not report.stats.converted
    assert [(c.name, c.count) for c in report.classes] == [("cat", 0), ("dog", 3)]
    (file,) = convert.dataset(src / "between/t.h5", out).files
    assert Path(file).read_bytes() == source.read_bytes()
    assert rs.open(out).schema == rs.open(source).schema
    assert (out.parent / "label_map.pbtxt").read_text() == "map"
    assert (out.parent / "_train.findings.jsonl").exists()
    metadata = rs.open(out).metadata
    assert (metadata["v"], metadata["listing"]["source"]["source"]) == (2, "mine")


def test_tfrecord_keeps_its_payloads_and_its_declaration(src, out):
    schema = {"raw": rs.Image("raw"), "note": rs.Optional("str"), "s": rs.Sequence(rs.Image())}
    records = [{"raw": photo(n, 4, 5), "s": [photo(n, 3, 3)]} for n in range(5)]
    write(src / "old.tfrecord.gz", records, schema)
    assert len(convert.dataset(src / "old.tfrecord.gz", out, shards=2).files) == 2
    assert list(rs.open(out, parse=False)) == oracle.payloads(src / "old.tfrecord.gz", "gzip")
    assert rs.open(out).schema == schema and rs.verify(out, deep=True).ok


def test_other_tools_records_lose_nothing_that_the_first_lack(src, out):
    first = write(src / "a", numbered(300)).files
    later = write(src / "b", [{"id": [1.5, 2], "new": b"x"}]).files
    payloads = [*oracle.payloads(first[0]), *oracle.payloads(later[0]), b"no Example"]
    (src / "foreign.tfrecord").write_bytes(b"".join(map(oracle.frame, payloads)))
    convert.dataset(src / "foreign.tfrecord", out, seed=1)
    assert sorted(rs.open(out, parse=False)) == sorted(payloads)
    assert manifest(out)["schema"] is None
    with pytest.raises(rs.RecordError, match=r"record 300|record 301"):
        convert.dataset(src / "foreign.tfrecord", src / "new.h5")


@pytest.mark.parametrize("formats", [("tfrecord", "arrayrecord"), ("arrayrecord", "tfrecord")])
@pytest.mark.parametrize(
    ("schema", "records"),
    [(None, [b"no Example", b"\xff"]), ({"raw": rs.Image("raw")}, [{"raw": photo(0, 4, 5)}])],
)
def test_payloads_pass_unchanged_between_formats_that_store_them(
    src, out, formats, schema, records
):
    write(src / "old", records, schema, format=formats[0])
    convert.dataset(src / "old", out, format=formats[1])
    copy = rs.open(out, parse=False)
    assert copy.format == formats[1] and list(copy) == list(rs.open(src / "old", parse=False))
    assert rs.open(out).schema == schema


def test_what_a_format_cannot_hold_is_named_and_can_be_dropped(src, out):
    source = write_detection(src / "old", extra="bytes", key=".")
    with pytest.raises(rs.SchemaError, match=r"HDF5 cannot hold 'object/.' .*drop=\"object/.\""):
        convert.dataset(source, out, format="hdf5")
    with pytest.raises(rs.SchemaError, match='drop="image/encoded,object,mask,steps"'):
        convert.dataset(source, out, format="idx")
    with pytest.raises(rs.UsageError, match="did you mean 'mask'"):
        convert.dataset(source, out, drop=["masks"])
    assert not out.parent.exists()
    report = convert.dataset(source, out, format="hdf5", drop="object/.")
    assert "'object/.' is dropped" in report.notes
    convert.dataset(source, src / "labels", format="idx", drop="image/encoded,object,mask,steps")
    assert plain(src / "labels") == [{"label": 5}] * 3


def test_payloads_have_no_fields_for_another_format(src, out):
    write(src / "old", [b"\xff"])
    with pytest.raises(rs.SourceError, match="payloads"):
        convert.dataset(src / "old", out, format="hdf5")


def test_other_tools_hdf5_to_idx_and_on(src, out):
    with h5py.File(src / "a.h5", "w") as file:
        file["images"], file["labels"] = np.ones((9, 2, 2), np.uint8), np.arange(9)
        file["mean"] = 0.5
    report = convert.dataset(src / "a.h5", out, format="idx", compression="gzip")
    assert "'labels' is uint8" in report.notes[0] and "'mean'" in report.notes[-1]
    assert gzip.decompress(Path(report.files[1]).read_bytes())[8:] == bytes(range(9))
    convert.dataset(out, src / "new")
    assert plain(src / "new") == plain(src / "a.h5")


def test_raw_images_keep_their_shape_from_idx_to_tfrecord(src, out):
    write(src / "old", [{"x": photo(0, 4, 5)}], {"x": rs.Image("raw")}, format="idx")
    convert.dataset(src / "old", out)
    assert plain(out, decode=True) == plain(src / "old")
    convert.dataset(out, src / "new.h5")
    assert plain(src / "new.h5") == plain(src / "old")


SOURCES = {
    "plain": ({}, 1),
    "large": ({}, 17_000),
    "gzip": ({"compression": "gzip"}, 1),
    "idx": ({"format": "idx", "compression": "gzip"}, 1),
    "hdf5": ({"format": "hdf5"}, 1),
}


@pytest.fixture(params=SOURCES)
def source(request, src):
    options, size = SOURCES[request.param]
    schema = {"id": rs.Label(list(map(str, range(90)))), "x": rs.Array("uint8", size)}
    records = [{"id": n, "x": np.full(size, n, np.uint8)} for n in range(90)]
    write(src / "old", records, schema, shard_records=40, **options)
    return src / "old"


def test_only_a_seed_shuffles(source, out):
    convert.dataset(source, out)
    assert [record["id"] for record in rs.open(out)] == list(range(90))
    convert.dataset(source, out, seed=0, if_exists="overwrite")
    ids = [record["id"] for record in rs.open(out)]
    assert ids != sorted(ids) == list(range(90))
    assert all(record["id"] == record["x"][-1] for record in rs.open(out))
    assert len(names(out.parent)) == 3


@pytest.mark.sweep(most=4)
@pytest.mark.parametrize("seed", [None, 4])
def test_resume(source, tmp_path, seed):
    check_resume(partial(convert.dataset, source, seed=seed), tmp_path)


def test_shuffling_reads_a_compressed_source_a_fixed_number_of_times(src, out, monkeypatch):
    write(src / "old.tfrecord.gz", numbered(500))
    passes, iterate = [], rs.Dataset.__iter__
    monkeypatch.setattr(rs.Dataset, "__iter__", lambda self: passes.append(1) or iterate(self))
    convert.dataset(src / "old.tfrecord.gz", out, seed=0)
    assert len(passes) <= 4


@pytest.mark.parametrize("foreign", [False, True])
@POSIX_ONLY
def test_the_output_may_not_be_the_source(src, tmp_path, foreign):
    files = write(src / "old", numbered(4), shard_records=2).files
    if foreign:
        os.remove(src / "_old.manifest.json")
    (tmp_path / "link").symlink_to(src)
    before = contents(src)
    for source, out in [
        (src / "old", src / "old"),
        (src, tmp_path / "link/old"),
        (files[0], src / "old"),
        (files[:1], files[1]),
    ]:
        with pytest.raises(rs.UsageError, match="is the source"):
            convert.dataset(source, out, if_exists="overwrite")
    assert contents(src) == before


@pytest.mark.parametrize("format", ["tfrecord", "idx"])
def test_damage_is_not_copied_under_a_new_checksum(src, out, format):
    (file,) = map(Path, write(src / "old", numbered(99), format=format).files)
    data = bytearray(file.read_bytes())
    data[-9] ^= 1
    file.write_bytes(data)
    with pytest.raises(rs.CorruptDataError, match=file.name):
        convert.dataset(src / "old", out, on_error="skip")
    assert not contents(out.parent)


def test_several_sources_are_joined_and_what_differs_is_named(src, out):
    for name in "ab":
        with rs.RecordWriter(src / name / "t", metadata={"name": name}) as writer:
            writer.attach("same.txt", "same")
            writer.attach("own.txt", name)
            writer.write({"id": ord(name)})
    report = convert.dataset([src / "b/t", src / "a/t"], out)
    assert plain(out) == [{"id": 98}, {"id": 97}]
    assert (
        f"a{os.sep}t differs from the first source's" in report.notes[0]
        and "own.txt" in report.notes[1]
    )
    assert (out.parent / "same.txt").exists()


@pytest.mark.parametrize("format", ["tfrecord", "hdf5"])
def test_no_records_is_a_failure(src, out, format):
    write(src / "old", [], total=0)
    with pytest.raises(rs.SourceError, match="no records"):
        convert.dataset(src / "old", out, format=format)


def test_raw_images_of_two_sizes_get_no_advice_on_declaring(src, out):
    with rs.RecordWriter(src / "a", {"image": rs.Image("raw", describe=True)}) as writer:
        writer.write_many({"image": np.zeros((side, side), np.uint8)} for side in (2, 3))
    with raises(rs.RecordError, cure="format") as caught:
        convert.dataset(src / "a", out, format="hdf5")
    assert "declare" not in str(caught.value)
