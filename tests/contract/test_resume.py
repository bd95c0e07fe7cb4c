"""A resumed run ends with the bytes of a clean one, however its inputs are given."""

import os

import pytest

import recstream as rs
from contract.asking import holds_images, write
from support import images
from support.fitting import fit_all, fit_schema, holds_several, id_of
from support.jobs import by_batch, by_fn, by_write, convert, inputs, interrupt, stopped
from support.running import contents
from support.samples import photo


@pytest.mark.sweep
@pytest.mark.parametrize("feed", [by_write, by_fn, by_batch, rs.RecordWriter.write_many])
@pytest.mark.parametrize("values", ["numbers", "images"])
@pytest.mark.parametrize(
    "sharding", [{"shard_records": 3}, {"shard_size": 200}, {"shards": 4, "total": 12}, {}], ids=str
)
def test_stopped_at_any_input_and_again(tmp_path, can, format, feed, values, sharding):
    records = [{"x": photo(n, 4, 5), "y": "bad" if n in (2, 7) else n} for n in range(12)]
    schema = None
    if values == "images":
        if not holds_images(can):
            pytest.skip("it holds no images")
        schema = {"x": rs.Image("raw" if can.traits.stacks_pixels else "auto"), "y": "uint8"}
        for n in (0, 3, 4):
            records[n]["x"] = images.encoded("PNG", photo(n, 4, 5)) if n == 4 else b"no image"
    records, schema = fit_all(format, records), fit_schema(format, schema)
    options = {"format": format, "on_error": "skip", "if_exists": "resume", **sharding}
    with rs.RecordWriter(tmp_path / "clean" / "t", schema, **options) as clean:
        feed(clean, records)
    for first, second in [(1, 6), (5, 9), (8, 8), (12, 12)]:
        path = tmp_path / str(first) / "t"
        stopped(path, lambda writer, n=first: feed(writer, records[:n]), schema, **options)
        stopped(path, lambda writer, n=second: feed(writer, records[:n]), schema, **options)
        for _ in ("finishes", "does nothing"):
            with rs.RecordWriter(path, schema, workers=3, memory="8MB", **options) as writer:
                feed(writer, records)
            assert contents(path.parent) == contents(tmp_path / "clean")
            assert [os.path.basename(file) for file in [*writer.files, writer.pattern]] == [
                os.path.basename(file) for file in [*clean.files, clean.pattern]
            ]
            for count in ("records", "rejected", "converted", "shards", "bytes_written"):
                assert getattr(writer.stats, count) == getattr(clean.stats, count), count
        assert writer.stats.resumed == 12


def test_fast_forward(tmp_path, format):
    options = {"format": format, "shard_records": 2, "on_error": "skip", "if_exists": "resume"}
    records = list(inputs(11, format=format))
    write(tmp_path / "clean" / "t", records, **options)
    path, starts = tmp_path / "out" / "t", []

    def feed(writer, stop=None):
        starts.append(writer.fast_forward())
        assert writer.fast_forward() == starts[-1]
        writer.write_many(records[starts[-1] : stop])

    for stop in (4, 8):
        stopped(path, lambda writer, stop=stop: feed(writer, stop), **options)
    stopped(path, lambda writer: writer.write_many(records[:9]), **options)
    for _ in range(2):
        with rs.RecordWriter(path, **options) as writer:
            feed(writer)
    assert starts == [0, 3, 8, 11]
    assert contents(tmp_path / "out") == contents(tmp_path / "clean")


@pytest.mark.parametrize("after", [1, 5], ids=["before a shard", "after one"])
def test_a_stopped_overwrite_is_not_taken_for_done(tmp_path, format, after):
    convert(tmp_path / "clean", format, "error")
    convert(tmp_path / "out", format, "error", start=100)
    interrupt(tmp_path / "out", format, "overwrite", after)
    assert id_of(next(iter(rs.open(tmp_path / "out"))), "label") == 100
    assert "replace it is unfinished" in str(rs.verify(tmp_path / "out"))
    with pytest.raises(rs.ExistsError):
        convert(tmp_path / "out", format, "error")
    convert(tmp_path / "out", format, "resume")
    assert contents(tmp_path / "out") == contents(tmp_path / "clean")


def test_a_first_input_that_only_the_later_schema_would_take(tmp_path, format):
    records = [{"x": 2**70}, *({"x": n / 2} for n in range(5))]
    if not holds_several(format):
        records = [{"x": [min(record["x"], 2**40)]} for record in records]
    options = {"format": format, "shard_records": 2, "on_error": "skip", "if_exists": "resume"}
    write(tmp_path / "clean" / "t", records, **options)
    stopped(tmp_path / "out" / "t", lambda writer: writer.write_many(records[:4]), **options)
    assert write(tmp_path / "out" / "t", records, **options).stats.resumed == 3
    assert contents(tmp_path / "out") == contents(tmp_path / "clean")
