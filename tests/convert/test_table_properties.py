"""Random tables with realistic defects, checked against a row-by-row reference reader."""

import gc
import json
import random
from pathlib import Path

import pytest

import recstream as rs
from recstream import convert
from recstream.convert._table.reading import json_table, rows
from support import row_by_row

pytestmark = pytest.mark.usefixtures("quick_syncs")

INTEGERS = ["0", "-0", "7", "-12", "255", "16777217", str(2**53 + 1), str(2**63 - 1), str(-(2**63))]
FRACTIONS = ["0.5", "-1.25", "1.", ".5", "1e3", "2E+2", "1e-60", "1e-400", "0.30000000000000004"]
ODD = [
    *["", " ", "NA", "n/a", "None", " 5 ", "\xa05", "+5", "+1.5", "007", "-01", "00.5", "0x1F"],
    *["nan", "-inf", "+Infinity", "1e999", "1e", "-", ".", "1-2", "--1", "1_0", "٣", "1.2.3"],
    *[str(2**63), "9" * 25, "1234567890123456.5", "1234567890123456e-9", "123456789012345.5"],
    *["1,5", "1.234", "1,234", "$5", "$05", "(4)", "5 %", "1\xa0200", "TRUE", "false", "\ufeff"],
]
TEXTS = ["cat", "猫", "a b", "a,b", "a;b", 'say "hi"', '5" nail', "x\ny", "x\r\n", "\r", "\0", "a"]
VALUES = [
    *[None, True, 0, -3, 2**24 + 1, 2**53 + 1, 2**63, 10**400, 0.5, 2.0, 1e300, float("nan")],
    *["", "7", "猫", "2020-01-01", [], [1], [1, 2], [0.5, 2], [None], [[1, 2]], [[1], [2, 3]]],
    *[["a"], [True], [[]], {}, {"a": [1]}],
]
NOT_ROWS = [
    "",
    " ",
    "[1]",
    "{",
    '{"a": Inf}',
    '{"a": 1, "a": 2}',
    "{} {}",
    '{"a": 01}',
    '{"a":\n1}',
]


def some_csv(rng):
    separator, end = rng.choice(",,;\t|§ "), rng.choice(["\n", "\n", "\r\n", "\r"])
    between = separator + " " * (rng.random() < 0.2)
    names = rng.choice([["a"], ["a", "b"], ["a", "b", "c"], ["", "a", "b"], ["a", "", "b", ""]])
    usual = [INTEGERS, INTEGERS[:5] + FRACTIONS, TEXTS, ["true", "False"], ["0,5", "3"], ["$5"]]
    kinds = [rng.choice(usual) if name else [""] for name in names]
    noise, quoting, spare = rng.choice([0, 0.02, 0.3]), rng.random(), rng.choice([0, 0, 0, 2])

    def cell(kind):
        text = rng.choice(ODD + TEXTS if rng.random() < noise else kind)
        needs_quotes = set(text) & {separator, "\r", "\n"} and rng.random() > noise / 4
        is_quoted = needs_quotes or rng.random() < quoting**3
        return '"' + text.replace('"', '""') + '"' if is_quoted else text

    lines = [f"sep={separator}"] * (separator in "§ ") + ["A title", ""] * (rng.random() < 0.1)
    lines.append(header := between.join(names))
    for _ in range(rng.randrange(1, 40)):
        lines.append(line := between.join([*map(cell, kinds), *[""] * spare]))
        if rng.random() < noise / 2:
            odd = ["", " ", between * 2, header, "\ufeff" + header, line + between + "x", "1"]
            lines.append(rng.choice([*odd * 4, '"' + line, line + '"', '""', '"a"b']))
    return "\ufeff" * (rng.random() < 0.2) + end.join(lines) + end * rng.randrange(3)


def some_json(rng):
    kinds = {name: rng.sample(VALUES, rng.choice([1, 1, 2])) for name in "abc"}
    noise, lines = rng.choice([0, 0.03, 0.2]), []
    for _ in range(rng.randrange(1, 40)):
        names = [name for name in rng.sample("abc", 3) if rng.random() > noise]
        row = {n: rng.choice(VALUES if rng.random() < noise else kinds[n]) for n in names}
        lines.append(json.dumps(row, ensure_ascii=rng.random() < 0.5))
        lines += [rng.choice(NOT_ROWS)] * (rng.random() < noise)
    return rng.choice(["\n", "\r\n"]).join(lines) + "\n" * rng.randrange(2)


def cut_into_pieces(monkeypatch, size):
    monkeypatch.setattr(rows, "_FIRST_PIECE", size)
    monkeypatch.setattr(rows, "_GROWTH", 1)


def check(file, folder, expected_of=None):
    options = {"shuffle": False, "on_error": "skip", "if_exists": "overwrite"}
    try:
        expected = row_by_row.read(expected_of or file)
    except rs.SourceError as error:
        with pytest.raises(rs.SourceError) as found:
            convert.table(file, folder / "ours.tfrecord", **options)
        assert str(found.value) == str(error)
        return None
    if not expected.schema:
        with pytest.raises((rs.SourceError, rs.RecordError), match=r"has no|line"):
            convert.table(file, folder / "ours.tfrecord", **options)
        return None
    report = convert.table(file, folder / "ours.tfrecord", **options)
    with rs.RecordWriter(
        folder / "right.tfrecord", expected.schema, if_exists="overwrite"
    ) as right:
        right.write_many(expected.records)
    assert repr(rs.open(report.files).schema) == repr(rs.open(right.files).schema)
    assert Path(report.files[0]).read_bytes() == Path(right.files[0]).read_bytes()
    assert [reject.split(": ", 1)[1] for reject in report.rejects] == expected.rejects
    return expected.notes, [note for note in report.notes if not note[0].isdigit()]


@pytest.fixture
def frozen_heap():
    """On Python 3.10, pyarrow scans all unfrozen objects for each of thousands of tiny pieces."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.mark.timeout(600)
@pytest.mark.usefixtures("frozen_heap")
def test_csv(tmp_path, monkeypatch, sample):
    for seed in sample(range(600), 15):
        rng = random.Random(seed)
        cut_into_pieces(monkeypatch, size := rng.choice([7, 64, 2**16]))
        (file := tmp_path / f"{seed}.csv").write_bytes(some_csv(rng).encode())
        right, found = check(file, tmp_path) or ([], [])
        # A column that starts as text is not watched for whether most of it is numbers.
        is_one_batch = size > 64 and file.read_bytes().endswith(b"\n")
        assert found == right if is_one_batch else set(found) <= set(right), seed


def test_json_lines(tmp_path, monkeypatch, sample):
    quick = []
    real = json_table._typed
    monkeypatch.setattr(json_table, "_typed", lambda *a: quick.append(real(*a)) or quick[-1])
    for seed in sample(range(300), 12):
        rng = random.Random(seed)
        cut_into_pieces(monkeypatch, rng.choice([7, 100, 300]))
        (file := tmp_path / f"{seed}.jsonl").write_bytes(some_json(rng).encode())
        right, found = check(file, tmp_path) or ([], [])
        assert found == right, seed
    assert any(quick)


def test_a_json_array_is_as_its_lines(tmp_path, monkeypatch, sample):
    for seed in sample(range(100), 5):
        rng = random.Random(seed)
        cut_into_pieces(monkeypatch, rng.choice([3, 50, 2**16]))
        objects = [
            {n: rng.choice(VALUES + TEXTS) for n in "ab"} for _ in range(rng.randrange(1, 9))
        ]
        (lines := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, objects)))
        text = json.dumps(objects, indent=rng.choice([None, 1]), ensure_ascii=seed % 2)
        (file := tmp_path / f"{seed}.json").write_bytes(text.encode())
        check(file, tmp_path, lines)
