"""Tables that take many batches, and a temporary copy to shuffle."""

import tracemalloc

import numpy as np
import pyarrow as pa
import pytest

import recstream as rs
from recstream import convert
from recstream.convert._engine.order import Order
from recstream.convert._table.reading import rows
from recstream.convert._table.storing import columns, shuffling
from support import oracle
from support.running import contents
from support.sweeps import slow_but

pytestmark = pytest.mark.usefixtures("quick_syncs")

COUNT = 600
BAD = range(50, COUNT, 97)


@pytest.fixture
def files(src, monkeypatch):
    monkeypatch.setattr(rows, "_FIRST_PIECE", 700)
    monkeypatch.setattr(rows, "_GROWTH", 1)
    for name in ("_MEMORY", "_PIECE", "_PIECE_OF_A_COLUMN"):
        monkeypatch.setattr(shuffling, name, 64)
    lines = [f'{n},"a\n{n}",g{n % 7}' if n not in BAD else "bad" for n in range(COUNT)]
    for name, own in {"a.csv": lines[:250], "b.csv": [], "c.csv": lines[250:]}.items():
        (src / name).write_text("\n".join(["n,text,group", *own]))
    return src / "*.csv"


def numbers(files):
    examples = oracle.examples(files)
    assert all(each["text"] == [b"a\n%d" % each["n"][0]] for each in examples)
    return [each["n"][0] for each in examples]


@pytest.mark.parametrize(("seed", "least_batch"), [(None, 1), (0, 1), (5, 1000)])
def test_rows_come_in_the_engines_order(files, out, monkeypatch, seed, least_batch):
    monkeypatch.setattr(columns, "_LEAST_BATCH", least_batch)
    report = convert.table(files, out, shuffle=seed is not None, seed=seed, on_error="skip")
    order = Order(COUNT, seed).at(np.arange(COUNT)).tolist()
    assert numbers(report.files) == [n for n in order if n not in BAD]
    places = [("a", n) if n < 250 else ("c", n - 250) for n in order if n in BAD]
    for reject, (name, row), n in zip(
        report.rejects, places, [n for n in order if n in BAD], strict=True
    ):
        line = 2 + 2 * row - sum(n - row <= bad < n for bad in BAD)
        assert f"{name}.csv: line {line}: 'bad' has 1 cell" in reject


@pytest.mark.parametrize("shuffle", slow_but([False, True], [True]))
def test_a_resume_and_parts_give_a_clean_runs_data(files, tmp_path, shuffle):
    def run(folder, **options):
        return convert.table(
            files, tmp_path / folder / "a", shuffle=shuffle, on_error="skip", **options
        )

    clean = run("clean", shard_records=40)
    with pytest.raises(rs.RecordError):
        run("resumed", shard_records=40, max_errors=3)
    assert run("resumed", shard_records=40, if_exists="resume").stats.resumed
    assert contents(tmp_path / "resumed") == contents(tmp_path / "clean")
    for part in range(3):
        run("parts", part=(part, 3))
    rs.merge(tmp_path / "parts" / "a")
    assert numbers(rs.open(tmp_path / "parts" / "a").files) == numbers(clean.files)


def test_groups_stay_whole_across_files(files, tmp_path):
    options = {"splits": {"a": 0.5, "b": 0.5}, "group_by": "group", "on_error": "skip"}
    one, two = (
        numbers(r.files) for r in convert.table(files, tmp_path / "{split}", **options).values()
    )
    assert sorted(one + two) == [n for n in range(COUNT) if n not in BAD]
    assert one and two and {n % 7 for n in one}.isdisjoint(n % 7 for n in two)


def test_a_dry_run_tells_of_the_copy(files, out):
    assert convert.table(files, out, dry_run=True).scratch_size
    assert not convert.table(files, out, dry_run=True, shuffle=False).scratch_size
    assert not out.parent.exists()


def test_the_copy_for_a_store_needs_no_spool(files, tmp_path):
    report = convert.table(files, f"memory://{tmp_path.name}/a", on_error="skip")
    assert report.stats.records == COUNT - len(BAD)


@pytest.mark.slow
def test_rows_are_not_kept(src, out, monkeypatch):
    def write_batch(writer, columns):
        held.append(pa.total_allocated_bytes() + tracemalloc.get_traced_memory()[0] - before)
        real(writer, columns)

    (file := src / "a.csv").write_bytes(b"a,b\n" + (b"1," + b"x" * 4000 + b"\n") * 12_000)
    real, held, before = rs.RecordWriter.write_batch, [], pa.total_allocated_bytes()
    monkeypatch.setattr(rs.RecordWriter, "write_batch", write_batch)
    monkeypatch.setattr(shuffling, "_MEMORY", 2**20)
    tracemalloc.start()
    try:
        convert.table(file, out, memory="8MB")
    finally:
        tracemalloc.stop()
    assert max(held) < file.stat().st_size / 2
