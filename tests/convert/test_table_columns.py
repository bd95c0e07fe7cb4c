"""Tables with a key for each column."""

import csv
import io
import json
import math
from pathlib import Path

import h5py
import numpy as np
import pytest

import recstream as rs
from recstream import convert
from recstream.convert._table.reading import rows as _rows
from support import oracle
from support.coco import save
from support.errors import raises
from support.running import contents

pytestmark = pytest.mark.usefixtures("quick_syncs")


@pytest.fixture
def run(tmp_path, out):
    """Returns the report and the records, in the table's order."""

    def run(text, name="table.txt", **options):
        file = save(tmp_path / name, text if isinstance(text, bytes) else text.encode())
        report = convert.table(file, out, **{"if_exists": "overwrite", "shuffle": False, **options})
        records = rs.open(out) if report.files else []
        return report, [{k: np.asarray(v).tolist() for k, v in r.items()} for r in records]

    return run


def column(run, out, text):
    records = run(text)[1]
    return rs.open(out).schema["v"], [record.get("v") for record in records]


@pytest.mark.parametrize(
    ("cells", "field", "values"),
    [
        (["1", " -2 ", str(2**63 - 1)], "int64", [1, -2, 2**63 - 1]),
        (["1", "0.5", "1e3", "-inf"], "float32", [1, 0.5, 1000, -math.inf]),
        (["1", "0,5", "1,250"], "float32", [1, 0.5, 1.25]),
        (["0.5", str(2**24 + 1)], "float64", [0.5, 2**24 + 1]),
        (["1700000000.25", "1e-60"], "float64", [1700000000.25, 1e-60]),
        (["TRUE", "false"], "bool", [True, False]),
        (["1", "", "NA"], rs.Optional("int64"), [1, None, None]),
        (["1", "007"], "str", None),
        (["1", "+4917"], "str", None),
        (["1", str(2**63)], "str", None),
        (["1", "9" * 5000], "str", None),
        (["0.5", str(2**53 + 1)], "str", None),
        (["1", "12e345"], "str", None),
        (["1", "1_0", "٣"], "str", None),
        (["1", "true"], "str", None),
        (["NA", "", ' 猫;\r\n"b" '], "str", None),
    ],
)
def test_a_csv_column_gets_a_type_that_loses_nothing(run, out, cells, field, values):
    text = io.StringIO()
    csv.writer(text, delimiter=";").writerows([("id", "v"), *enumerate(cells)])
    found, stored = column(run, out, text.getvalue())
    assert (repr(found), stored) == (repr(field), values or cells)


@pytest.mark.parametrize(
    ("cells", "field", "values"),
    [
        (["7", "1.5"], "str", None),
        ([1, 0.5], "float32", None),
        ([True, None], rs.Optional("bool"), None),
        ([[1, 2], [3, 4]], rs.Array("int64", (2,)), None),
        ([[], [1], [0.5, 2]], rs.Array("float32", (None,)), None),
        ([[[1, 2]], [], [[3, 4], [5, 6]]], rs.Array("int64", (None, 2)), None),
        ([["a"], ["b", "猫"]], rs.Array("str", (None,)), None),
        ([1, "a", 2**64], "str", ["1", "a", str(2**64)]),
        ([[1], 2], "str", ["[1]", "2"]),
        ([[[1], [2, 3]], [1, None]], "str", ["[[1], [2, 3]]", "[1, null]"]),
        ([{"a": "猫"}], "str", ['{"a": "猫"}']),
    ],
)
def test_a_json_column_gets_a_type_that_loses_nothing(run, out, cells, field, values):
    text = "\r\n\r\n".join(json.dumps({"id": n, "v": cell}) for n, cell in enumerate(cells))
    found, stored = column(run, out, "\ufeff" + text)
    assert (repr(found), stored) == (repr(field), values or cells)


def test_the_last_row_has_its_say(run, monkeypatch):
    monkeypatch.setattr(_rows, "_FIRST_PIECE", 16)
    report, records = run("a,b\n" + "1,2\n" * 50 + "0.5,x\n")
    assert records[0] == {"a": 1.0, "b": "2"}
    assert report.notes[0].startswith("column 'b' is text: line 52 has 'x'")


@pytest.mark.parametrize("cell", ["$2.50", "(4)", "1\xa0200", "1.310,75", "\u22124", "5 %"])
def test_formatted_numbers_stay_text_and_are_pointed_out(run, cell):
    report, records = run(f"a;b\n1;{cell}")
    assert records == [{"a": 1, "b": cell}]
    assert report.notes[0].startswith("column 'b' is text: line 2")


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("Unnamed: 0,a\n0,5\n1,6", {"a": 5}),
        (",a\nMay,5\nJune,6", {"index": "May", "a": 5}),
        ("0,1\n5,6", {"0": 5, "1": 6}),
        ("land,2020\nx,6", {"land": "x", "2020": 6}),
        ("tags\na|b\nc|d\ne|f", {"tags": "a|b"}),
        ("# made by a, b\na,b,c\nx,y,z", {"a": "x", "b": "y", "c": "z"}),
        ("a,b\n1,2,\n3,4,", {"a": 1, "b": 2}),
        ("a;b\n1,5;2,5\n3,5;4,5", {"a": 1.5, "b": 2.5}),
        ("a,b\nx,\n\ny,z\nv,w", {"a": "x", "b": ""}),
    ],
)
def test_the_header_is_found(run, text, first):
    assert run(text)[1][0] == first


def test_nul_below_the_first_line_is_text(run):
    assert run("A title\n\na;b\0\nx;\0y")[1] == [{"a": "x", "b\0": "\0y"}]
    with pytest.raises(rs.RecordError, match=r"line 3: '\\x00' has 1 cell"):
        run("a,b\n1,2\n\0")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b\n\n", "has no rows"),
        ("5.1,3.5,setosa\n1,2,x", "line 1: .* looks like data"),
        ("a,b,a\n1,2,3", "2 columns are named 'a'"),
        ("a,b\n1,2\n3", "line 3: '3' has 1 cell"),
        ("a,,b\n1,2,3", "line 2: '2' is in column 2"),
        ('a,b\n1,2\n3,"x\n4,y', "line 3: a quote is never closed"),
        ("a;b\n1;1,234", "line 2: '1,234' in column 'b' could be.*write 1234 or 1,2340"),
        ("a;b\n1;1.200", "line 2: '1.200' in column 'b' could be"),
        ("a;b\n0,5;1.234", "line 2: '1.234' in column 'b' could be"),
        ("a;b\n1;0,5\n2;0.5", "line 3: column 'b' has '0.5', and '0,5' on line 2"),
        (b"a,b\n1,caf\xe9", "not UTF-8"),
        ("a,b\n1,2".encode("utf-16"), "not UTF-8"),
        ("a,b\n1,2".encode("utf-16-le"), "not UTF-8"),
        (b'{"a": "caf\xe9"}', "not UTF-8"),
        ('{\n"a": 1\n}', "line 1: .*one whole object on each line"),
        ('{"a": 1}\n[1]', "line 2: it is not an object"),
        ('{"a": 1, "a": 2}', "the key 'a' more than once"),
        ("{}", "has no values"),
        ('{"a": ' + "[" * 32 + "]" * 32 + "}", "more than 32 deep"),
        ('{"a": ' + "[" * 10**6, "more than 32 deep"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_doubtful_table_gets_its_line_and_the_fix(run, out, text, message):
    with pytest.raises((rs.RecordError, rs.SourceError), match=message):
        run(text)
    assert not out.parent.exists()


@pytest.mark.parametrize("start", [b'a,b\n1,"', b'{"a": 1}\n{"a": "'])
def test_a_row_has_a_limit(run, start):
    with pytest.raises(rs.SourceError, match=r"line 2: .*over 16 MiB"):
        run(start + b"x" * 2**24)


def test_options_for_images_are_refused_without_them(run):
    with raises(rs.UsageError, cure=("max_side", "images=DIR")):
        run("a\n1", max_side=5)


def test_bad_rows_are_all_found_by_a_dry_run_and_can_be_skipped(run, out):
    text = "a,b\n1,2\nx\n3,4\nx,y,z\n"
    assert len(run(text, dry_run=True)[0].rejects) == 2
    assert not out.parent.exists()
    assert run(text, on_error="skip")[1] == [{"a": 1, "b": 2}, {"a": 3, "b": 4}]


def test_the_shuffle_keeps_rows_whole(run):
    text = "\ufeffid,text\r\n" + "".join(f'{n},"猫\n{n}"\r\n\r\n' for n in range(40))
    examples = oracle.examples(run(text, shuffle=True)[0].files)
    ids = [example["id"][0] for example in examples]
    assert ids != sorted(ids) == list(range(40))
    assert [example["text"] for example in examples] == [[f"猫\n{n}".encode()] for n in ids]


def test_hdf5_has_nan_for_an_empty_float_and_nothing_for_an_empty_integer(run):
    with h5py.File(run("n,x,s\n1,0.1,a\n2,,", format="hdf5")[0].files[0]) as file:
        np.testing.assert_equal(file["x"][:], [0.1, math.nan])
        assert (list(file["n"]), list(file["s"].asstr())) == ([1, 2], ["a", ""])
    with pytest.raises(rs.RecordError, match="line 3: column 'n' is empty"):
        run("n,x\n1,1\n,2", format="hdf5")


def test_idx_holds_numbers_alone(run, out):
    records = run("a,b,c,d\n255,-1,0.1,true\n0,70000,2,false", format="idx")[1]
    assert records == [{"a": 255, "b": -1, "c": 0.1, "d": 1}, {"a": 0, "b": 70000, "c": 2, "d": 0}]
    assert (out.parent / "train-a-idx1-ubyte").read_bytes() == b"\0\0\x08\1\0\0\0\2\xff\0"
    with raises(rs.UsageError, "text of column 'b'", cure='format="hdf5"'):
        run("a,b\n1,x", format="idx")


def test_a_resumed_run_ends_as_a_clean_one(run, out, tmp_path):
    text, options = "a,b\n" + "1,2\n" * 5 + "3\n4\n", {"shard_records": 2, "on_error": "skip"}
    expected = contents(Path(run(text, **options)[0].folder).rename(tmp_path / "clean"))
    with pytest.raises(rs.RecordError):
        run(text, max_errors=1, **options)
    with pytest.raises(rs.ExistsError):
        run(text.replace("2", "9"), if_exists="resume", **options)
    assert run(text, if_exists="resume", **options)[0].stats.resumed
    assert contents(out.parent) == expected


def test_a_long_cell_leaves_the_limit_of_the_csv_module_alone(src, out):
    limit = csv.field_size_limit()
    (src / "t.csv").write_text(f"a,b\n1,{'x' * (limit + 1)}\n")
    convert.table(src / "t.csv", out)
    assert len(rs.open(out)[0]["b"]) > limit == csv.field_size_limit()
