"""Keeping, dropping, renaming and merging classes."""

import json
import unicodedata

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recstream as rs
from recstream import convert
from recstream.convert._classes.names import Edit
from support import coco
from support.conversions import plain
from support.growing import KINDS, grow, of_images
from support.voc import CAT, JPEG, files, voc_root, xml

pytestmark = pytest.mark.usefixtures("quick_syncs")

NAMES = ["ant0", "cat0", "cat1", "dog0", "dog1", "dog2"]
EDIT = {"drop_classes": ["ant"], "rename_class": {"cat": "pet", "dog": "pet"}}


def counts(report):
    return {each.name: each.count for each in report.classes}


def classes_in(out):
    """Returns each record's classes as (id, text), after checking them against the schema."""
    found = []
    for record in plain(out):
        key = "image/object/class" if "image/object/class/text" in record else "image/class"
        ids, texts = record[f"{key}/label"], record[f"{key}/text"]
        pairs = zip(ids, texts, strict=True) if isinstance(ids, list) else [(ids, texts.decode())]
        names = (
            rs.open(out).schema["image/object" if isinstance(ids, list) else f"{key}/label"].names
        )
        found.append([text for id_, text in pairs if names[text] == id_ or pytest.fail(text)])
    return sorted(found)


@KINDS
@pytest.mark.parametrize("afterwards", [False, True])
@pytest.mark.sweep
def test_drop_and_merge(src, tmp_path, out, kind, afterwards):
    grow(src, NAMES)
    if afterwards:
        of_images(kind, src, tmp_path / "all/train")
        report = convert.dataset(tmp_path / "all/train", out, **EDIT)
    else:
        report = of_images(kind, src, out, **EDIT)
    is_detection = report.counted == "box"
    assert counts(report) == {"pet": 5}
    assert classes_in(out) == [[]] * is_detection + [["pet"]] * 5
    if is_detection:
        assert (out.parent / "label_map.pbtxt").read_text().count("name") == 1


@KINDS
@pytest.mark.sweep(most=2)
def test_keep_then_append_and_split(src, tmp_path, kind):
    options = {"keep_classes": "dog, ant", "rename_class": "ant=bee", "if_exists": "append"}
    options |= {"splits": {"a": 0.5, "b": 0.5}, "stratify": True}
    grow(src, [*NAMES, "ant1", "dog3"])
    first = of_images(kind, src, tmp_path / "out/{split}", **options)
    assert [counts(report) for report in first.values()] == [{"bee": 1, "dog": 2}] * 2
    grow(src, ["cat2", "dog4", "dog5"])
    second = of_images(kind, src, tmp_path / "out/{split}", **options)
    assert [counts(report) for report in second.values()] == [{"bee": 0, "dog": 1}] * 2


@KINDS
def test_a_misspelt_name_is_refused(src, out, kind):
    grow(src, NAMES)
    for options in ({"keep_classes": ["dgo"]}, {"drop_classes": "dgo"}, {"rename_class": "dgo=x"}):
        with pytest.raises(rs.UsageError, match=r"'dgo'.*no such class.*did you mean 'dog'"):
            of_images(kind, src, out, **options)


def test_a_split_may_lack_a_class_once_the_labels_are_given(src, out):
    voc_root(src, {"a": xml(CAT, ("ant", *CAT[1:]))})
    with pytest.warns(RuntimeWarning, match="'bee', and the source has no such class"):
        report = convert.voc(src, out, labels=["dog", "cat"], drop_classes=["ant", "bee"])
    assert [(each.id, each.count) for each in report.classes] == [(1, 0), (2, 1)]


def test_coco_keeps_its_ids_and_every_image(src, out):
    file = coco.save(src / "a.json", coco.instances())
    report = convert.coco(
        file, out, images=coco.photos(src, ["1.jpg", "2.jpg"]), keep_classes="dog"
    )
    assert report.classes == [convert.ClassCount("dog", 7, 1)] and report.stats.records == 2
    assert "left out by class: 1 box; every image is kept" in report.notes and not report.findings


def test_another_choice_of_classes_cannot_resume(src, out):
    voc_root(src, {"a": xml(CAT, ("ant", *CAT[1:]))})
    convert.voc(src, out, labels=["ant", "cat"])
    with pytest.raises(rs.ExistsError, match="changed"):
        convert.voc(
            src, out, labels=["ant", "cat"], rename_class="ant=cat,cat=ant", if_exists="resume"
        )


def test_a_dataset_is_renumbered_by_labels(tmp_path, out):
    with rs.RecordWriter(first := tmp_path / "a.h5", {"y": rs.Label(list("abcd"))}) as writer:
        writer.write_many({"y": n} for n in range(4))
    convert.dataset(first, out, keep_classes="b,d")
    assert plain(out) == [{"y": 1}, {"y": 3}]
    convert.dataset(
        first, out, keep_classes="b,d", labels=["d", "b"], seed=1, if_exists="overwrite"
    )
    assert sorted(record["y"] for record in plain(out)) == [0, 1]
    with pytest.raises(rs.SourceError, match="'a' is not in labels"):
        convert.dataset(first, out, labels=["d", "b"], if_exists="overwrite")


def test_tables_of_pixels_and_of_hugging_face(src, out):
    files(src, {"a.csv": "label,p1,p2\n1,0,0\n2,0,0\n3,0,0\n"})
    report = convert.table(src / "a.csv", out, pixels=(1, 2), drop_classes="2", rename_class="3=1")
    assert counts(report) == {"1": 2} and report.stats.records == 2
    features = {"info": {"features": {"label": {"_type": "ClassLabel", "names": list("abc")}}}}
    table = pa.table(
        {"label": [0, 1, 2, -1], "n": range(4)}, metadata={"huggingface": json.dumps(features)}
    )
    pq.write_table(table, src / "a.parquet")
    options = {
        "drop_classes": "b",
        "rename_class": "c=a",
        "shuffle": False,
        "if_exists": "overwrite",
    }
    assert counts(convert.table(src / "a.parquet", out, **options)) == {"a": 2}
    assert plain(out) == [{"label": 0, "n": 0}, {"label": 0, "n": 2}, {"n": 3}]


@pytest.mark.parametrize("label", [None, "abc".__getitem__])
def test_a_custom_source(out, label):
    schema, load = {"y": rs.Label(list("abc"))}, lambda n: {"y": "abc"[n]}
    report = convert.custom(
        range(3), load, schema, out, label=label, drop_classes="a", rename_class="c=b"
    )
    assert plain(out) == [{"y": 1}] * 2 and counts(report) == {"b": 2}


def test_a_source_with_no_classes_refuses_them(src, out):
    with pytest.raises(rs.UsageError, match="keep_classes is for a source with classes"):
        convert.images(files(src, {"a.jpg": JPEG}), out, keep_classes="cat")


@pytest.mark.parametrize(
    ("rename", "ids"),
    [
        ("a=b,b=a", {"a": 1, "b": 2, "c": 3}),
        ("c,b=x", {"a": 1, "x": 2}),
        ("a=c", {"b": 2, "c": 3}),
        ("a=b,b=x", {"b": 2, "c": 3, "x": 4}),
    ],
)
def test_the_ids_of_renamed_classes(rename, ids):
    edit = Edit.parse({"rename_class": rename})
    assert edit.ids({"a": 1, "b": 2, "c": 3}) == ids == edit.ids(ids)


@pytest.mark.parametrize(
    "options",
    [
        {"rename_class": "a"},
        {"rename_class": "a="},
        {"rename_class": "a=b,a=c"},
        {"keep_classes": []},
        {"keep_classes": [1]},
        {"keep_classes": "a", "drop_classes": "a"},
    ],
)
def test_a_mistaken_option(options):
    with pytest.raises(rs.UsageError):
        Edit.parse(options)


def test_names_are_cleaned_and_files_matched_alike_everywhere(src, out):
    typed, stem = (
        unicodedata.normalize("NFD", "café\xa0noir\u200b"),
        unicodedata.normalize("NFD", "É"),
    )
    files(src, {f"classes/{typed}/a.jpg": JPEG, "flat/é.jpg": JPEG, "split.txt": stem})
    files(src, {f"xml/{stem}.xml": xml((typed, *CAT[1:])), "truth.txt": f"{stem}.JPG {typed}"})
    files(src, {"a.csv": f"file,label\n{stem}.JPG,{typed}"})
    content = {"images": [{"id": 1, "file_name": f"{stem}.JPG"}], "annotations": [coco.box(1)]}
    coco.save(src / "a.json", content | {"categories": [{"id": 1, "name": typed}]})
    own, flat = {"keep_classes": "café noir", "dry_run": True}, src / "flat"
    for report in (
        convert.images(src / "classes", out, **own),
        convert.images(flat, out, ground_truth=src / "truth.txt", **own),
        convert.voc(src / "xml", out, images=flat, split=src / "split.txt", **own),
        convert.table(src / "a.csv", out, images=flat, **own),
        convert.coco(src / "a.json", out, images=flat, **own),
    ):
        assert counts(report) == {"café noir": 1}


def test_folders_are_numbered_by_their_own_spelling(src, out):
    files(src, {"e\u0301clair/a.jpg": JPEG, "flan/a.jpg": JPEG})
    assert [each.name for each in convert.images(src, out).classes] == ["\xe9clair", "flan"]
