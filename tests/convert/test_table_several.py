"""Tables of several files, and files that are far smaller than their decoded content."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recstream as rs
from recstream import convert
from recstream.convert._table.reading.files import Files
from recstream.convert._table.reading.table import Table
from support.errors import raises

pytestmark = pytest.mark.usefixtures("quick_syncs")


def saved(folder, **texts):
    for name, text in texts.items():
        (folder / f"{name}.csv").write_text(text)
    return folder / "*.csv"


def test_only_files_with_one_separator_share_their_decimal_mark(tmp_path):
    files = saved(tmp_path, a="x;y\n1,5;2\n", b="x;y\n1,500;2\n", c="x,y\n1.125,2\n")
    convert.table(files, tmp_path / "out", shuffle=False)
    assert [record["x"] for record in rs.open(tmp_path / "out")] == [1.5, 1.5, 1.125]
    with raises(rs.SourceError, r"c\.csv, line 2: '1,500' .* whole number or a fraction"):
        convert.table(saved(tmp_path, c='x,y\n"1,500",2\n'), tmp_path / "other")


def test_a_partition_is_not_lost_in_silence(tmp_path):
    pq.write_to_dataset(pa.table({"x": [1, 2], "label": ["a", "b"]}), tmp_path / "in", ["label"])
    report = convert.table(tmp_path / "in/*/*.parquet", tmp_path / "out")
    assert any(note.startswith("label is only in the folders' names") for note in report.notes)


def test_each_type_of_a_clash_has_its_file(tmp_path):
    for name, value in {"a": 1, "b": "x", "c": 0.5, "d": "y"}.items():
        pq.write_table(pa.table({"x": [value]}), tmp_path / f"{name}.parquet")
    with raises(rs.SourceError, "int64 in a.parquet, string in b.parquet, double in c.parquet;"):
        convert.table(tmp_path / "*.parquet", tmp_path / "out")


def test_a_web_page_is_no_table(tmp_path):
    with raises(rs.SourceError, "is a web page"):
        convert.table(saved(tmp_path, a="<!DOCTYPE html>\n<p>Sign in</p>\n"), tmp_path / "out")


def test_an_error_says_nothing_of_the_converters_batches(tmp_path):
    with pytest.raises(rs.RecordError, match="holds NUL") as caught:
        convert.table(saved(tmp_path, a="x,y\n" + "a,1\n" * 2000 + "b\0,2\n"), tmp_path / "a.h5")
    assert "batch" not in str(caught.value)


@pytest.mark.parametrize("as_a_dictionary", [True, False])
def test_batches_are_sized_by_what_a_dictionary_stands_for(tmp_path, as_a_dictionary):
    column = pa.DictionaryArray.from_arrays(np.arange(8000) // 4000, ["", "x" * 20_000])
    pq.write_table(pa.table({"x": column}), tmp_path / "t.parquet", store_schema=as_a_dictionary)
    with Files(None) as keeper:
        table = Table.of(keeper.at(tmp_path / "t.parquet"), keeper)
        rows, sizes = zip(*((len(each), each.size) for each in table.batches()), strict=True)
    assert max(rows) * 20_000 < 40e6 and 80e6 <= sum(sizes) < 100e6
