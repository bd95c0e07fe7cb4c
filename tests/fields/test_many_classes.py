"""Neither a bad label's cost nor the copies of the names grow with the number of classes."""

import difflib
import json
import tracemalloc

import numpy as np
import pytest

import recstream as rs
from recstream._io import json_text
from recstream._wording import suggestion
from support.running import write

NAMES = [f"n{1440764 + 613 * number:08}" for number in range(20_000)]


class Unlisted(dict):
    def __iter__(self):
        raise AssertionError("every name was looked at")


@pytest.mark.parametrize(
    "slip", ["Sea_Lion", "sea lion", " sea_lion ", "sea_loin", "sea_lon", "sea_lionn", "sea_lian"]
)
def test_a_slip_is_found_among_many_without_going_through_them(slip):
    assert "'sea_lion'" in suggestion(slip, Unlisted.fromkeys([*NAMES[:200], "sea_lion"]))


def test_an_unknown_label_is_compared_with_few(tmp_path, monkeypatch):
    compared = []
    monkeypatch.setattr(difflib, "get_close_matches", lambda _, known, n: compared.extend(known))
    records = [{"y": 0}, {"y": "n01440765"}, {"y": "x" * 1000}]
    writer = write(tmp_path / "t", records, {"y": rs.Label(NAMES)}, on_error="skip")
    assert writer.stats.rejected == 2 and NAMES[0] in compared and len(compared) < 20


@pytest.mark.parametrize("numbers", [[-3, 0, 1, 7, 9], [2, 3, 4], [5], [-(2**63), 2**63 - 1]])
@pytest.mark.parametrize("how", ["write", "wrapped", "array"])
def test_exactly_the_declared_numbers_are_taken(tmp_path, numbers, how):
    label = rs.Label({f"c{number}": number for number in reversed(numbers)})
    tried = [-(2**63), *range(-5, 12), 2**63 - 1]
    with rs.RecordWriter(tmp_path / "t", {"y": label}, on_error="skip") as writer:
        for number in tried:
            if how == "array":
                writer.write_batch({"y": np.array([number])})
            else:
                writer.write({"y": number if how == "write" else np.array(number)})
        writer.write({"y": 2**64 - 1})
    assert [record["y"] for record in rs.open(tmp_path / "t")] == numbers


def test_a_box_has_its_classes_name(tmp_path):
    schema = {"i": rs.Image(), "b": rs.Boxes({"bus": 90, "car": 3, "ant": 7}, image="i")}
    boxes = [(label, 0, 0, 1, 1) for label in (90, "car", 7)]
    write(tmp_path / "t", [{"i": np.zeros((2, 2), np.uint8), "b": boxes}], schema)
    assert list(rs.open(tmp_path / "t")[0]["b/class/text"]) == ["bus", "car", "ant"]


def test_a_writer_adds_little_for_each_class(tmp_path):
    def peak(names):
        schema = {"y": rs.Optional(rs.Sequence(rs.Label(names)))}
        tracemalloc.start()
        try:
            write(tmp_path / str(len(names)), [{"y": [0]}], schema)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(NAMES[:1])
    assert peak(NAMES) - peak(NAMES[:10_000]) < 10_000 * 80


COMPACT = {"separators": (",", ":")}


@pytest.mark.parametrize("options", [{"indent": 1}, COMPACT, {"sort_keys": True, **COMPACT}])
@pytest.mark.parametrize("count", [3, 4])
def test_json_in_pieces_is_the_same_text(monkeypatch, options, count):
    monkeypatch.setattr(json_text, "_KEYS_AT_ONCE", 2)
    many = dict([("z", 1.5), ("é\n", {}), ("a", [None, {"y": "\n", "x": []}]), ("", 0)][:count])
    value = {"b": [7, many, [many], {}], '"a"': {"names": many, "few": {"k": [1]}}}
    pieces = list(json_text.pieces(value, json.JSONEncoder(**options)))
    assert len(pieces) > 1 and b"".join(pieces).decode() == json.dumps(value, **options)
