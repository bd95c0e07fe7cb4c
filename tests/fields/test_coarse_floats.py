"""An inferred float16 or float32 field must warn before it rounds large numbers together."""

import re
import warnings

import numpy as np
import PIL.Image
import pytest

import recstream as rs
from support.running import write

TIME = 1700000001.5
PICTURE = PIL.Image.new("L", (1, 1))

pytestmark = pytest.mark.filterwarnings("error")


def give(writer, values, how):
    records = [{"t": value} for value in values]
    if how == "write":
        writer.write_many(records)
    elif how == "fn":
        writer.write_many(records, dict)
    elif how == "pooled":
        writer.write_many({**record, "image": PICTURE} for record in records)
    else:
        writer.write_batch({"t": values if how == "list" else np.array(values)})


def warned(path, values, how="write", schema=None, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with rs.RecordWriter(path, schema, **options) as writer:
            give(writer, values, how)
    assert all(w.category is RuntimeWarning and w.filename == __file__ for w in caught)
    return [str(warning.message) for warning in caught]


every_way = pytest.mark.parametrize("how", ["write", "fn", "pooled", "list", "array"])


@every_way
@pytest.mark.parametrize(
    "values",
    [
        [TIME, TIME],
        [0.5, 0.5, -TIME, TIME],
        [0.5, 2**24 + 1],
        [np.float32(0.5), np.float64(2**24 + 1)],
        [[0.5, 1.0], [np.nan, TIME], [TIME, TIME]],
        [np.zeros((1, 2)), np.array([[np.inf, TIME]]), np.full((1, 2), TIME)],
    ],
)
def test_one_warning_whichever_record_it_is_in(tmp_path, values, how):
    (message,) = warned(tmp_path / "t", values, how)
    assert "field 't'" in message and "float64" in message
    stored = [record["t"] for record in rs.open(tmp_path / "t")]
    np.testing.assert_array_equal(stored, np.array(values, np.float32))


@every_way
@pytest.mark.parametrize(
    "values",
    [
        [0.5, 2.0**24, -(2.0**24), np.inf, np.nan],
        [np.float32(TIME)] * 2,
        [np.full(2, TIME, np.float32)] * 2,
    ],
)
def test_no_warning_where_nothing_is_lost(tmp_path, values, how):
    assert warned(tmp_path / "t", values, how) == []


@pytest.mark.parametrize("name", ["t", "t.h5"])
@pytest.mark.parametrize("large", [2049.0, -2049, np.float32(2049)])
@pytest.mark.parametrize("how", ["write", "list", "array"])
def test_float16_warns_beyond_its_own_limit(tmp_path, name, large, how):
    with rs.RecordWriter(tmp_path / name) as writer:
        give(writer, [np.float16(4096)], how)
        give(writer, [2048.0, 0.1, np.inf], how)
        with pytest.warns(RuntimeWarning, match=r"float16, which beyond 2\^11 .*2049"):
            give(writer, [large], how)
            writer.flush()
        give(writer, [large], how)


@pytest.mark.parametrize("how", ["write", "pooled"])
def test_a_list_is_judged_by_each_of_its_numbers(tmp_path, how):
    assert warned(tmp_path / "a", [[np.float32(TIME), 0.5]], how) == []
    assert len(warned(tmp_path / "b", [[np.float32(TIME), 0.5], [TIME]], how)) == 1


@pytest.mark.parametrize("how", ["write", "array"])
def test_no_warning_for_a_declared_field_or_an_inferred_float64(tmp_path, how):
    assert warned(tmp_path / "t", [TIME], how, {"t": "float32"}) == []
    assert warned(tmp_path / "t.h5", [TIME], how) == []


@pytest.mark.parametrize("value", [TIME, [TIME]])
def test_the_declaration_that_it_shows_keeps_the_value(tmp_path, value):
    shown = re.search(r"pass schema=(\{.*\})", warned(tmp_path / "a", [value])[0])[1]
    write(tmp_path / "b", [{"t": value}], eval(shown, {"rs": rs}))
    assert rs.open(tmp_path / "b")[0]["t"] == value


def test_each_field_warns_once_though_the_first_records_are_rejected(tmp_path):
    records = [{"a": TIME, "b": TIME, "c": "\udcff"}] * 2 + [{"a": TIME, "b": TIME, "c": ""}]
    with pytest.warns(RuntimeWarning) as caught:
        write(tmp_path / "t", records, on_error="skip")
    assert [re.search("field '(.)'", str(w.message))[1] for w in caught] == ["a", "b"]


@pytest.mark.parametrize("how", ["write", "fn", "array"])
def test_a_resumed_run_warns(tmp_path, how):
    options = {"shard_records": 1, "if_exists": "resume"}
    with pytest.raises(KeyError), rs.RecordWriter(tmp_path / "t", **options) as writer:
        give(writer, [0.5, 0.5], how)
        writer.flush()
        raise KeyError
    assert len(warned(tmp_path / "t", [0.5, 0.5, TIME, TIME], how, **options)) == 1


def test_as_an_error_it_is_not_skipped_as_a_bad_record(tmp_path):
    with pytest.raises(RuntimeWarning, match="float64"):
        write(tmp_path / "t", [{"t": [0.5]}, {"t": np.array([TIME])}], on_error="skip")
