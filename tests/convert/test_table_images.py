"""Tables of boxes, and of files and labels."""

import difflib
import json
from pathlib import Path

import h5py
import pytest

import recstream as rs
from recstream import convert
from support import oracle
from support.coco import photos, save
from support.errors import raises
from support.running import contents

pytestmark = pytest.mark.usefixtures("quick_syncs")

HEADER = "filename,class,xmin,ymin,xmax,ymax\n"
CLEAN = (
    HEADER + "a.jpg,cat,2.5,5,30,15\n猫 b/c.jpg,dog,0,0,20,10\na.jpg,dog,10,5,20,10\nd.jpg,,,,,\n"
)
BOXES = {
    "a.jpg": [(1, 2.5, 5, 30, 15), (2, 10, 5, 20, 10)],
    "猫 b/c.jpg": [(2, 0, 0, 20, 10)],
    "d.jpg": [],
}


@pytest.fixture
def run(src, out):
    """Returns the report and the records, by file name, with short keys."""
    photos(src, BOXES)

    def run(text, name="table.csv", **options):
        file = save(src.parent / name, text.encode())
        report = convert.table(file, out, **{"images": src, "if_exists": "overwrite", **options})
        records = [
            {key.rpartition("/")[2]: values for key, values in example.items()}
            for example in oracle.examples(report.files)
        ]
        return report, {record["filename"][0].decode(): record for record in records}

    return run


def boxes(records):
    """Returns the boxes in pixels."""
    scales = {"label": 1, "xmin": 40, "ymin": 20, "xmax": 40, "ymax": 20}
    return {
        name: list(zip(*([v * by for v in record[key]] for key, by in scales.items()), strict=True))
        for name, record in records.items()
    }


def labels(records):
    return {name: record["label"][0] for name, record in records.items()}


def each_line(change):
    return "".join(change(n, line) + "\n" for n, line in enumerate(CLEAN.splitlines()))


def turi(label, left, top, right, bottom):
    place = {"x": (left + right) / 2, "y": (top + bottom) / 2}
    size = {"width": right - left, "height": bottom - top}
    return {"label": ["cat", "dog"][label - 1], "coordinates": place | size}


FORMS = {
    "clean": CLEAN,
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n").replace("/", "\\"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace("2.5", "2,5"),
    "quoted decimal commas": CLEAN.replace("2.5", '"2,5"'),
    "sep line": "sep=:\n" + CLEAN.replace(",", ":"),
    "spaces": CLEAN.replace(",", " , "),
    "spellings": CLEAN.replace(HEADER, "Image Path,LABEL,x_min,Y-Min,XMax,y2\n"),
    "pandas": each_line(lambda n, line: f"{n - 1 if n else ''},{line}"),
    "empty rows and columns": each_line(lambda n, line: f"\n,,,,,,,\n{line},,"),
    "title": "My boxes\n" + CLEAN,
    "padded title": "My boxes,,,,,\n,,,,,\n" + CLEAN,
    "title with a comma": "Boxes, May 2024\n\n" + CLEAN,
    "quoted newlines": each_line(lambda n, line: f'{line},"a\n""b"",c{n}"'),
    "joined": CLEAN.replace("d.jpg", "\ufeff" + HEADER + "d.jpg"),
    "sizes": each_line(lambda n, line: line + (",40,20" if n else ",width,height")),
    "Turi": "\n".join(
        json.dumps({"path": name, "annotations": [turi(*box) for box in rows]})
        for name, rows in BOXES.items()
    ),
}


@pytest.mark.sweep(most=6)
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_boxes(run, form):
    report, records = run(FORMS[form], "table.txt")
    assert boxes(records) == BOXES
    assert report.finding_counts == {"images with no boxes, kept": 1}


def test_json_lines_may_have_a_box_on_each_line(run):
    names = HEADER.strip().split(",")
    rows = [{"filename": "d.jpg"}, dict(zip(names, ["a.jpg", "cat", 2.5, 5, 30, 15], strict=True))]
    records = run("\n".join(map(json.dumps, rows)), "table.jsonl")[1]
    assert boxes(records) == {"d.jpg": [], "a.jpg": BOXES["a.jpg"][:1]}


SIZED = HEADER.strip() + ",width,height\n"


def test_a_declared_size_scales_the_boxes(run):
    text = SIZED + "a.jpg,cat,20,10,60,30,80,40"
    assert boxes(run(text)[1]) == {"a.jpg": [(1, 10, 5, 30, 15)]}
    with pytest.raises(rs.RecordError, match=r"line 3: a.jpg is 40 wide.* 80 and 40"):
        run(text + "\na.jpg,cat,1,1,9,9,40,20")


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("size", ["20,10", ","])
def test_a_box_that_fills_its_image_keeps_the_declared_size(run, step, size):
    rows = ["a.jpg,cat,0,0,20,10,20,10", f"a.jpg,dog,10,5,15,10,{size}"]
    records = run(SIZED + "\n".join(rows[::step]))[1]
    assert sorted(boxes(records)["a.jpg"]) == [(1, 0, 0, 40, 20), (2, 20, 10, 30, 20)]


def test_sizes_of_boxes_are_ignored_in_the_whole_table(run):
    report, records = run(SIZED + "a.jpg,cat,0,0,20,10,20,10\nd.jpg,cat,5,5,25,15,21,11")
    assert boxes(records) == {"a.jpg": [(1, 0, 0, 20, 10)], "d.jpg": [(1, 5, 5, 25, 15)]}
    assert "those of the boxes" in report.notes[0]


def test_what_is_left_out_is_reported(run):
    report, _ = run(HEADER.strip() + ",score\na.jpg,cat,1,,3,4,0.5\n")
    assert report.finding_counts == {"boxes that are not numbers, dropped": 1}
    assert report.notes == ["columns that are not written: score"]
    assert report.ignored["images that nothing mentions"].count == 2


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("d.jpg,cat,1,2px,3,4", "line 6: '2px' in column 'ymin' is not a number"),
        ("d.jpg,,1,2,3,4", "line 6: the box has no class"),
        ("gone.jpg,cat,1,2,3,4", "line 6: the image 'gone.jpg' is not in"),
        ("d.jpg,Cat,1,2,3,4", "d.jpg.*did you mean 'cat'"),
    ],
)
def test_a_bad_row_costs_only_its_image(run, row, message):
    with pytest.raises(rs.RecordError, match=message):
        run(CLEAN + row, labels=["cat", "dog"])
    assert run(CLEAN + row, labels=["cat", "dog"], on_error="skip")[0].stats.rejected == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "d.jpg,cat,1,5,2,3,4", "line 6: .* has 7 cells, but the header on line 1 has 6"),
        (CLEAN + ",cat,1,2,3,4", "line 6: column 'filename' names no file"),
        (CLEAN + 'd.jpg,cat,1,2,"1,234",4', "line 6: '1,234'.*write 1234 or 1,2340"),
        (CLEAN.replace("ymax", "ymx"), "no column 'ymax'.*'ymx'"),
        (CLEAN.replace("class", "kind"), "no column 'class'"),
        (CLEAN.removeprefix(HEADER), "line 1: .* looks like data"),
        ("a,b\n1,2", "no column 'filename'"),
        ('path,annotations\na.jpg,"[{""label"": 1}]"', "line 2: an annotation is not of the form"),
    ],
    ids=range(8),
)
def test_a_doubtful_table_gets_its_line_and_the_fix(run, text, message):
    with pytest.raises(rs.SourceError, match=message):
        run(text, on_error="skip")


@pytest.mark.parametrize("text", [CLEAN, "file,label\na.jpg,cat", FORMS["Turi"]], ids=range(3))
def test_a_table_of_images_needs_their_folder(run, text):
    with raises(rs.UsageError, cure="images=DIR"):
        run(text, "table.txt", images=None)


def test_files_and_labels_are_for_classification(run):
    text = ",Label,File Name\n0,dog,a.jpg\n1,cat,猫 b\\c.jpg\n2,dog,d.jpg\n"
    report, records = run(text)
    assert labels(records) == {"a.jpg": 1, "c.jpg": 0, "d.jpg": 1}
    assert (records["c.jpg"]["text"], records["c.jpg"]["width"]) == ([b"cat"], [40])
    assert [(entry.name, entry.count) for entry in report.classes] == [("cat", 1), ("dog", 2)]
    assert labels(run(text, labels=["ant", "dog", "cat"])[1])["c.jpg"] == 2


def test_classes_that_are_numbers_keep_them(run):
    assert labels(run("file,label\na.jpg,10\nd.jpg,2")[1]) == {"a.jpg": 10, "d.jpg": 2}
    records = run(HEADER + "a.jpg,0,1,1,9,9\nd.jpg,4,1,1,9,9")[1]
    assert labels(records) == {"a.jpg": 1, "d.jpg": 5}


def table_of(kind, *rows):
    """Builds a table of that kind from `file,class` strings."""
    header, rest = {
        "boxes": (HEADER, ",1,1,9,9"),
        "labels": ("image_id,label\n", ""),
        "columns": ("filename,label,age\n", ",3"),
    }[kind]
    return header + "".join(f"{row}{rest}\n" for row in rows)


with_classes = pytest.mark.parametrize("kind", ["boxes", "labels"])


@with_classes
@pytest.mark.parametrize(
    ("cells", "start", "ids", "is_noted"),
    [
        (("0", "2"), 0, (0, 2), False),
        (("0", "2"), 1, (1, 3), True),
        (("3", "3.0"), None, (3, 3), False),
        (("7", "cat"), 1, (1, 2), True),
        (("caf\u00e9", "cafe\u0301"), 1, (1, 1), False),
        (("NA", "EU"), 1, (2, 1), False),
    ],
)
def test_a_number_keeps_its_id_or_gets_a_note(run, kind, cells, start, ids, is_noted):
    text = table_of(kind, f"a.jpg,{cells[0]}", f"d.jpg,{cells[1]}")
    report, records = run(text, label_start=start)
    assert labels(records) == {"a.jpg": ids[0], "d.jpg": ids[1]}
    assert len(report.classes) == len(set(ids))
    assert any("labels=FILE" in note for note in report.notes) == is_noted


@with_classes
@pytest.mark.parametrize("cell", ["#N/A", "NA", "nan"])
def test_a_missing_value_among_numbers_is_a_bad_input(run, kind, cell):
    report, records = run(table_of(kind, "a.jpg,5", f"d.jpg,{cell}"), on_error="skip")
    assert labels(records) == {"a.jpg": 5} and "missing value" in report.rejects[0]


@with_classes
def test_numbers_are_ids_of_the_labels_unless_those_are_numbers(run, kind):
    text, names = table_of(kind, "a.jpg,0", "d.jpg,2.0"), ["ant", "bee", "cat"]
    records = run(text, labels=names, label_start=0)[1]
    assert labels(records) == {"a.jpg": 0, "d.jpg": 2} and records["d.jpg"]["text"] == [b"cat"]
    assert labels(run(text, labels=["2", "0"], label_start=1)[1]) == {"a.jpg": 2, "d.jpg": 1}
    with raises(rs.SourceError, r"the id 0.* from 1 to 3", cure="label_start"):
        run(text, labels=names, label_start=1, on_error="skip")


def test_a_suggestion_is_sought_once_for_each_unknown_class(run, monkeypatch):
    sought = []
    monkeypatch.setattr(difflib, "get_close_matches", lambda w, *_, **__: sought.append(w) or [])
    text = table_of("labels", "d.jpg,cat", *["a.jpg,cta"] * 5)
    report, _ = run(text, labels=["cat"], dry_run=True)
    assert len(report.rejects) == 5 and sought == ["cta"]


@with_classes
def test_an_id_finds_the_only_image_with_its_stem(run, src, kind):
    photos(src, ["d.png"])
    report, records = run(table_of(kind, "a,cat", "d,cat"), on_error="skip")
    assert list(records) == ["a.jpg"] and "any of d.jpg, d.png" in report.rejects[0]


@pytest.mark.parametrize("kind", ["boxes", "labels", "columns"])
@pytest.mark.parametrize("step", [1, -1])
def test_folders_are_left_off_with_a_note_and_only_alike(run, kind, step):
    rows = ["val/a.jpg,cat", "val/猫 b/c.jpg,cat", "val/dog/d.jpg,cat"]
    report, records = run(table_of(kind, *rows[::step]), on_error="skip")
    assert len(records) == 2 and "'val/dog/d.jpg' is not in" in report.rejects[0]
    assert [note.split(": ")[1] for note in report.notes if "left off" in note] == ["val/"]


@pytest.mark.parametrize("second", ["val/a.jpg", "a.jpg"])
def test_only_the_second_path_to_one_file_is_bad(run, second):
    report, records = run(table_of("boxes", "train/a.jpg,cat", f"{second},dog"), on_error="skip")
    assert records["a.jpg"]["text"] == [b"cat"] and "line 3" in report.rejects[0]


def test_a_dry_run_lists_every_bad_row_of_labels(run, out):
    text = "file,label\na.jpg,cat\nd.jpg,\ngone.jpg,cat\nd.jpg,cta\nd.jpg,cat,1\na.jpg,cat"
    report, _ = run(text, labels=["cat"], dry_run=True, shuffle=False)
    assert [error.split(": ")[1] for error in report.rejects] == [f"line {n}" for n in (3, 4, 5, 6)]
    assert [found.detail for found in report.findings] == ["line 7: a.jpg"]
    assert not out.parent.exists()


def test_other_columns_are_stored_beside_the_image(run, src):
    report, records = run("filename,age,weight\na.jpg,3,0.5\ngone.jpg,4,1", on_error="skip")
    assert (records["a.jpg"]["age"], records["a.jpg"]["weight"]) == ([3], [0.5])
    assert records["a.jpg"]["encoded"] == [(src / "a.jpg").read_bytes()]
    assert "line 3" in report.rejects[0]


def test_hdf5_and_idx_hold_what_they_can(src, tmp_path):
    photos(src, BOXES)
    file = save(tmp_path / "a.csv", CLEAN.encode())
    convert.table(file, tmp_path / "a.h5", images=src, shuffle=False)
    with h5py.File(tmp_path / "a.h5") as h5:
        assert [list(row) for row in h5["image/object/class/label"]] == [[1, 2], [2], []]
    save(file, b"file,label\na.jpg,7\nd.jpg,3")
    convert.table(file, tmp_path / "b", images=src, format="idx", shuffle=False)
    assert (tmp_path / "b-labels-idx1-ubyte").read_bytes()[8:] == bytes([7, 3])


@pytest.mark.parametrize("text", [CLEAN, "file,label\na.jpg,x\nd.jpg,y"], ids=["boxes", "labels"])
def test_a_resumed_run_ends_as_a_clean_one(run, src, out, tmp_path, text):
    options = {"shard_records": 1, "shuffle": False}
    expected = contents(Path(run(text, **options)[0].folder).rename(tmp_path / "clean"))
    (src / "d.jpg").write_bytes(b"")
    with pytest.raises(rs.RecordError):
        run(text, **options)
    photos(src, BOXES)
    assert run(text, if_exists="resume", **options)[0].stats.resumed
    assert contents(out.parent) == expected
