"""The same command on a source that has grown appends only the new inputs."""

import json
import os
import shutil

import numpy as np
import pytest

import recstream as rs
from recstream import convert
from recstream.convert._engine.order import Order
from support.conversions import plain
from support.errors import OVERWRITE, raises
from support.growing import KINDS, grow, of_images, stems, stored
from support.running import contents, manifest, numbered, write
from support.voc import JPEG, files

ADD = {"if_exists": "append"}


@pytest.mark.sweep(most=2)
@KINDS
def test_only_new_images_are_added(src, out, kind):
    grow(src, ["cat5", "dog5", "dog7"])
    first = of_images(kind, src, out)
    old = contents(out.parent)
    del old["_train.manifest.json"]
    assert manifest(out)["format_version"] == 1
    grow(src, ["cat1", "dog6"])
    report = of_images(kind, src, out, **ADD)
    assert stems(out) == ["cat1", "cat5", "dog5", "dog6", "dog7"]
    assert [(each.name, each.count) for each in report.classes] == [("cat", 1), ("dog", 1)]
    assert report.files[:1] == first.files and old.items() < contents(out.parent).items()
    if report.counted == "box":
        assert len(set(stored(out, "image/source_id"))) == 5
    before = contents(out.parent)
    assert of_images(kind, src, out, **ADD).stats.records == 0
    assert contents(out.parent) == before and rs.verify(out, deep=True).ok


@pytest.mark.sweep(most=2)
@KINDS
def test_a_new_class_is_a_bad_input_unless_it_was_declared(src, out, tmp_path, kind):
    grow(src, ["cat1", "dog1"])
    of_images(kind, src, out)
    of_images(kind, src, declared := tmp_path / "declared/t", labels=["cat", "dog", "ant"])
    grow(src, ["ant1", "dog2"])
    with raises(rs.RecordError, "'ant' is not in the dataset's classes", cure="labels"):
        of_images(kind, src, out, **ADD)
    with raises(rs.ExistsError, "classes"):
        of_images(kind, src, out, labels=["cat", "dog", "ant"], **ADD)
    report = of_images(kind, src, out, on_error="skip", **ADD)
    assert (stems(out), report.stats.rejected) == (["cat1", "dog1", "dog2"], 1)
    assert os.path.exists(report.rejects_file)
    of_images(kind, src, declared, **ADD)
    assert stems(declared) == ["ant1", "cat1", "dog1", "dog2"]


def test_changed_and_vanished_inputs_are_findings(src, out):
    grow(src, ["cat1", "cat2", "dog1"])
    of_images("images", src, out)
    os.remove(src / "classes/cat/cat1.jpg")
    files(src, {"classes/dog/dog1.jpg": JPEG + b"\0", "classes/dog/dog2.jpg": JPEG})
    report = of_images("images", src, out, **ADD)
    found = {finding.file: finding.kind for finding in report.findings}
    assert "no longer has" in found.pop("cat/cat1.jpg") and "changed" in found.pop("dog/dog1.jpg")
    assert not found and report.findings_file.endswith("_train.findings.added-1.jsonl")
    assert stems(out) == ["cat1", "cat2", "dog1", "dog2"]


@pytest.mark.parametrize("kind", ["images", "voc"])
def test_a_rejected_input_is_added_once_it_is_repaired(src, out, kind):
    grow(src, ["cat1", "cat2"])
    image = src / ("classes/cat" if kind == "images" else "voc/JPEGImages") / "cat2.jpg"
    image.write_bytes(bytes(len(JPEG)))
    of_images(kind, src, out, on_error="skip")
    before = contents(out.parent)
    assert "rejected would fail again" in " ".join(of_images(kind, src, out, **ADD).notes)
    assert contents(out.parent) == before
    image.write_bytes(JPEG)
    for _ in range(2):
        of_images(kind, src, out, **ADD)
    assert stems(out) == ["cat1", "cat2"]


def rows(kind, src, name, values):
    """Saves a file of rows, and returns a function that converts it."""
    if kind == "table":
        (path := src / f"{name}.csv").write_text("\n".join(["id", *map(str, values)]))
    elif kind == "arrays":
        np.savez_compressed(path := src / f"{name}.npz", id=np.array(values))
    else:
        write(path := src / name, [{"id": n} for n in values], if_exists="overwrite")
    return lambda out, **options: getattr(convert, kind)(path, out, **options)


@pytest.mark.parametrize("name", ["t", "t.h5"])
@pytest.mark.parametrize("kind", ["table", "arrays", "dataset"])
@pytest.mark.sweep(most=3)
def test_sources_of_rows_add_whole_files(src, tmp_path, kind, name):
    out, first = tmp_path / "out" / name, rows(kind, src, "week1", [1, 2])
    for each in (first, first, rows(kind, src, "week2", [2, 3]), first):
        assert all("no longer has" in found.kind for found in each(out, **ADD).findings)
    assert sorted(record["id"] for record in plain(out)) == [1, 2, 2, 3]
    before = contents(out.parent)
    with pytest.warns(RuntimeWarning, match="nothing was added, since week1"):
        (finding,) = rows(kind, src, "week1", [1, 5])(out, **ADD).findings
    assert "changed" in finding.kind and finding.file.startswith("week1")
    assert "another name" in rows(kind, src, "copy", [2, 3])(out, **ADD).findings[0].kind
    assert contents(out.parent) == before


def test_a_copy_follows_a_dataset_that_grows_and_takes_another_whole_or_not_at_all(src, tmp_path):
    mirror = tmp_path / "mirror/t"
    for week in range(3):
        grow(src, [f"cat{week}"])
        of_images("images", src, source := tmp_path / "a/t", **ADD)
        assert convert.dataset(source, mirror, **ADD).stats.records == 1
    lists = "".join(file.read_text() for file in mirror.parent.glob("*.inputs.*"))
    assert (
        lists.count("cat0.jpg") == 1 and of_images("images", src, mirror, **ADD).stats.records == 0
    )
    shutil.rmtree(src)
    for name in ("cat7", "cat8"):
        grow(src, [name])
        of_images("images", src, other := tmp_path / "b/t", shards=1 + (name == "cat8"), **ADD)
    with pytest.warns(RuntimeWarning, match="give both as sources"):
        assert convert.dataset(other, mirror, **ADD).stats.records == 0
    convert.dataset([source, other], mirror, **ADD)
    assert stems(mirror) == ["cat0", "cat1", "cat2", "cat7", "cat8"]


@pytest.mark.parametrize(
    ("kind", "file", "old", "new"),
    [
        ("voc", "voc/Annotations/cat1.xml", "<xmin>8", "<xmin>9"),
        ("labels", "labels.csv", "cat1.jpg,cat", "cat1.jpg,dog"),
        ("boxes", "boxes.csv", "\ndog1", "\ncat1.jpg,dog,2,2,6,6\ndog1"),
    ],
)
def test_a_changed_annotation_is_a_finding(src, out, kind, file, old, new):
    grow(src, ["cat1", "dog1"])
    of_images(kind, src, out)
    (src / file).write_text((src / file).read_text().replace(old, new))
    (finding,) = of_images(kind, src, out, **ADD).findings
    assert "changed" in finding.kind and finding.file.endswith("cat1.jpg")


def test_a_table_takes_the_datasets_types_where_they_hold_its_cells(src, out):
    files(
        src, {"a.csv": "x,y,z\n1.5,,a\n2,7,b", "b.csv": "x,y,z\n3,4,5", "c.csv": "x,y,z\n3,4.5,c"}
    )
    for name in "ab":
        convert.table(src / f"{name}.csv", out, shuffle=False, **ADD)
    assert plain(out)[2] == {"x": 3.0, "y": 4, "z": "5"}
    with raises(rs.ExistsError, "'y' have changed: it was .*int.* and is now .*float"):
        convert.table(src / "c.csv", out, **ADD)


def test_a_dataset_that_lists_no_inputs_is_refused(src, out, tmp_path):
    grow(src, ["cat1"])
    of_images("images", src, out)
    write(plain_copy := tmp_path / "plain/t", rs.open(out, parse=False))
    convert.dataset(plain_copy, gathered := tmp_path / "gathered/t")
    for place in (plain_copy, gathered):
        with raises(rs.ExistsError, "1 record whose inputs", cure=OVERWRITE):
            of_images("images", src, place, **ADD)
    with raises(rs.UsageError, "same total", cure="tfds"):
        of_images("images", src, out, tfds=True, **ADD)


def test_many_additions_are_gathered_and_added_to_as_before(src, out, tmp_path):
    for week in range(4):
        grow(src, [f"cat{week}", f"dog{week}"])
        of_images("voc", src, out, append_id=f"week{week}", **ADD)
    assert len(rs.open(out).files) == 4
    assert len(convert.dataset(out, gathered := tmp_path / "new/train").files) == 1
    grow(src, ["cat00"])
    assert of_images("voc", src, gathered, append_id="week3", **ADD).stats.resumed == 2
    assert of_images("voc", src, gathered, append_id="week4", **ADD).stats.records == 1
    assert len(stems(gathered)) == len(set(stored(gathered, "image/source_id"))) == 9
    assert rs.verify(gathered).ok and (gathered.parent / "label_map.pbtxt").exists()


def test_in_parts_and_in_a_store(src, objects, out):
    for place in (out, "objects://bucket/out/train"):
        shutil.rmtree(src)
        for names in (["cat1", "dog1", "dog2"], ["cat2", "cat3", "cat4"], []):
            grow(src, names)
            for index in range(2):
                of_images("voc", src, place, part=(index, 2), **ADD)
            rs.merge(place)
    assert stems(out) == ["cat1", "cat2", "cat3", "cat4", "dog1", "dog2"]
    assert objects.below("out") == contents(out.parent)
    lines = (out.parent / "_train.inputs.added-1.0.jsonl").read_text().splitlines()
    assert [json.loads(line).keys() for line in lines[1:]] == [
        {"name", "size", "source_id", "labels"}
    ]


@pytest.mark.parametrize("name", ["train", "train.h5"])
def test_one_that_failed_as_it_was_published_is_not_added_twice(src, tmp_path, faults, name):
    grow(src, ["cat1"])
    of_images("images", src, out := tmp_path / name)
    grow(src, ["cat2"])
    faults.fail("replace", f"_{name}.manifest.json")
    with pytest.raises(OSError):
        of_images("images", src, out, **ADD)
    faults.heal()
    grow(src, ["cat3"])
    assert of_images("images", src, out, **ADD).stats.records == 1 and len(rs.open(out)) == 3


@pytest.mark.parametrize(
    ("again", "resumed"),
    [({"if_exists": "resume"}, 2), ({}, 0), ({"if_exists": "resume", "seed": 1}, 0)],
    ids=str,
)
def test_a_checkpoint_is_resumed_and_never_causes_a_refusal(src, tmp_path, recwarn, again, resumed):
    def cut_short(order, start, end):
        yield order.at(np.arange(2))
        raise RuntimeError("stopped")

    write(source := src / "t", numbered(5))
    with pytest.MonkeyPatch.context() as patch, pytest.raises(RuntimeError, match="stopped"):
        patch.setattr(Order, "chunks", cut_short)
        convert.dataset(source, tmp_path / "out/t.h5", checkpoint_seconds=0)
    assert convert.dataset(source, tmp_path / "out/t.h5", **again).stats.resumed == resumed
    is_a_surprise = not resumed and again.get("if_exists") != "overwrite"
    assert any("starting again" in str(each.message) for each in recwarn) == is_a_surprise
    convert.dataset(source, tmp_path / "clean/t.h5", **again)
    assert contents(tmp_path / "out") == contents(tmp_path / "clean")
