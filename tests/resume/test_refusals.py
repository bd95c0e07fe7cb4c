"""When a resume raises an error. The error must leave the existing files intact."""

import errno
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import make_dataclass
from unittest.mock import ANY

import PIL.Image
import pytest

import recstream as rs
from recstream._commit import journal
from support import images
from support.damage import cut, flip
from support.errors import OVERWRITE, RESUME, differences, options, raises
from support.running import contents, numbered, write
from support.samples import photo

SCHEMA = {"id": "int32", "y": rs.Label(["a", "b"])}
RECORDS = [{"id": n, "y": n % 2} for n in range(9)]
OPTIONS = {"schema": SCHEMA, "shard_records": 2, "metadata": {"v": 1, "source": "x" * 99}}


@pytest.fixture(params=["unfinished", "complete"])
def earlier(request, tmp_path):
    """Makes the earlier run, and afterwards checks that its files are unchanged."""
    before = {}

    def run(feed, **options):
        writer = rs.RecordWriter(tmp_path / "t", **options)
        feed(writer)
        if request.param == "complete":
            writer.close()
        else:
            writer.__exit__(KeyError, KeyError(), None)
        before.update(contents(tmp_path))
        return request.param

    yield run
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("change", "key", "was", "now"),
    [
        ({"shard_records": 3}, ("shard_records",), "2", "3"),
        ({"shard_size": "1MB"}, ("shard_size",), "None", "1000000"),
        ({"total": 9}, ("total",), "None", "9"),
        ({"index": True}, ("index",), "False", "True"),
        ({"compression": "gzip"}, ("compression",), "None", "'gzip'"),
        ({"format": "hdf5"}, ("format",), "'tfrecord'", "'hdf5'"),
        ({"metadata": None}, ("metadata",), ANY, "None"),
        ({"metadata": {"v": True, "source": "x" * 99}}, ("metadata", "v"), "1", "True"),
        ({"schema": {**SCHEMA, "id": "int64"}}, ("schema", "id"), "'int32'", "'int64'"),
        ({"schema": {**SCHEMA, "y": rs.Label(["b", "a"])}}, ("schema", "y"), ANY, ANY),
        ({"schema": {"id": "int32"}}, ("schema",), '["id", "y"]', '["id"]'),
    ],
)
def test_changed_settings(tmp_path, earlier, change, key, was, now):
    earlier(lambda writer: writer.write_many(RECORDS), **OPTIONS)
    with raises(rs.ExistsError, cure=OVERWRITE) as caught:
        rs.RecordWriter(tmp_path / "t", if_exists="resume", **{**OPTIONS, **change})
    assert differences(caught.value)[key] == (was, now)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"shard_records": 3}, "shard_records was 2, and is now 3"),
        (
            {"metadata": {"v": 1, "source": "x" * 98 + "y"}},
            r"metadata\['source'\] .* now \.\.\.x+y'",
        ),
        ({"schema": {**SCHEMA, "id": "int64"}}, "field 'id' was"),
        ({"schema": {"id": "int32"}}, "list of fields"),
    ],
)
def test_how_a_change_is_worded(tmp_path, earlier, change, words):
    earlier(lambda writer: writer.write_many(RECORDS), **OPTIONS)
    with raises(rs.ExistsError, words, cure=OVERWRITE):
        rs.RecordWriter(tmp_path / "t", if_exists="resume", **{**OPTIONS, **change})


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([*RECORDS[:5], {"id": 5, "y": 0}, *RECORDS[6:]], r"inputs (4 to 5|0 to 8) differ"),
        (RECORDS[::-1], "inputs 0 to . differ"),
        (RECORDS[:4], "inputs, but 4 arrived"),
        ([], "inputs, but 0 arrived"),
    ],
    ids=["one value", "order", "shorter", "empty"],
)
def test_another_source(tmp_path, earlier, records, message):
    earlier(lambda writer: writer.write_many(RECORDS), **OPTIONS)
    with pytest.raises(rs.ExistsError, match=f"another source.*{message}") as caught:
        write(tmp_path / "t", records, if_exists="resume", **OPTIONS)
    assert RESUME not in options(caught.value)


def test_an_input_that_has_gone_bad(tmp_path, earlier):
    earlier(lambda writer: writer.write_many(RECORDS), on_error="skip", **OPTIONS)
    with raises(rs.RecordError, "source has changed", position=0):
        write(tmp_path / "t", [{}], if_exists="resume", on_error="skip", **OPTIONS)


def stop_after(path, items, fn=None, **options):
    with pytest.raises(KeyError), rs.RecordWriter(path, shard_records=2, **options) as writer:
        writer.write_many(items, fn)
        raise KeyError


@pytest.mark.parametrize(
    "item",
    [
        lambda n: n,
        lambda n: f"/a/{n}/image.jpg",
        lambda n: (n / 3, "x"),
        lambda n: {"a": [[photo(n)]]},
        lambda n: {f"{key:02}": n for key in range(50)},
        make_dataclass("Item", ["number"]),
        lambda n: PIL.Image.new("L", (1 + n, 1)),
    ],
    ids=["number", "path", "tuple", "array", "wide dict", "dataclass", "PIL"],
)
def test_other_items_for_fn(tmp_path, item):
    stop_after(tmp_path / "t", map(item, range(5)), lambda _: b"")
    with pytest.raises(rs.ExistsError, match="inputs 2 to 3 differ"):
        stop_after(tmp_path / "t", map(item, [0, 1, 3, 2, 4]), lambda _: b"", if_exists="resume")


def test_other_images_are_noticed_and_moved_ones_are_not(tmp_path):
    def records(folder, order):
        folder = folder / "images"
        folder.mkdir(exist_ok=True, parents=True)
        for n in order:
            (folder / f"{n}.png").write_bytes(images.encoded("PNG", photo(n)))
            yield {"x": folder / f"{n}.png"}

    stop_after(tmp_path / "t", records(tmp_path / "a", range(3)))
    options = {"shard_records": 2, "if_exists": "resume"}
    with pytest.raises(rs.ExistsError, match="inputs 0 to 1 differ"):
        write(tmp_path / "t", records(tmp_path / "a", [1, 0, 2]), **options)
    assert write(tmp_path / "t", records(tmp_path / "b", range(3)), **options).stats.resumed == 2


def test_a_run_that_several_threads_wrote(tmp_path):
    with pytest.raises(KeyError) as end, rs.RecordWriter(tmp_path / "t", shard_records=2) as writer:
        writer.write(b"a")
        with ThreadPoolExecutor(1) as other:
            other.submit(writer.write, b"b").result()
        raise KeyError
    assert '"resume"' not in end.value.__notes__[0]
    with pytest.raises(rs.ExistsError, match=r"several threads.*write_many"):
        rs.RecordWriter(tmp_path / "t", shard_records=2, if_exists="resume")


def test_staged_shards_name_both_choices(tmp_path):
    stop_after(tmp_path / "t", numbered(3))
    with raises(rs.ExistsError, cure=[RESUME, OVERWRITE]):
        rs.RecordWriter(tmp_path / "t")


@pytest.mark.parametrize("harm", [os.remove, lambda path: cut(path, -1)])
def test_a_damaged_dataset(tmp_path, harm):
    harm(write(tmp_path / "t", numbered(3), shard_records=2).files[1])
    with raises(rs.CorruptDataError, "t-00001-of-00002", cure=OVERWRITE):
        rs.RecordWriter(tmp_path / "t", shard_records=2, if_exists="resume")


@pytest.mark.parametrize("staged", [0, 3])
def test_files_with_its_names_and_no_manifest(tmp_path, staged):
    stop_after(tmp_path / "t", numbered(staged))
    (tmp_path / "t-00000-of-00002").write_text("someone's")
    before = contents(tmp_path)
    with pytest.raises(rs.ExistsError, match="has no manifest"):
        rs.RecordWriter(tmp_path / "t", shard_records=2, if_exists="resume")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("if_exists", ["error", "overwrite", "resume"])
def test_a_live_writer(tmp_path, if_exists):
    with rs.RecordWriter(tmp_path / "t", shard_records=1) as writer:
        writer.write_many(numbered(2))
        writer.flush()
        with raises(rs.ExistsError, "another writer", errno=errno.EBUSY):
            rs.RecordWriter(tmp_path / "t", shard_records=1, if_exists=if_exists)
    assert len(rs.open(tmp_path / "t")) == 2


@pytest.mark.parametrize("if_exists", ["error", "overwrite", "resume"])
def test_a_newer_journal(tmp_path, if_exists):
    stop_after(tmp_path / "t", numbered(3))
    (tmp_path / "_t.partial" / "journal").write_bytes(journal.encode([{"format_version": 3}]))
    before = contents(tmp_path)
    for use in (lambda path: rs.RecordWriter(path, if_exists=if_exists), rs.open):
        with raises(rs.VersionError, "version 3.*upgrade"):
            use(tmp_path / "t")
    assert contents(tmp_path) == before


def test_cheap_records_are_compared_among_pooled_ones(tmp_path):
    def feed(start):
        with rs.RecordWriter(tmp_path / "t", shard_records=2, if_exists="resume") as writer:
            writer.write_many([0], lambda n: {"id": n})
            writer.write_many(numbered(4, start))
            writer.flush()
            raise KeyError

    for start, error in [(1, KeyError), (1, KeyError), (101, rs.ExistsError)]:
        with pytest.raises(error):
            feed(start)


def test_an_overwrite_that_finished_no_shard_keeps_its_settings(tmp_path):
    write(tmp_path / "t", numbered(2), metadata={"v": 1})
    stop_after(tmp_path / "t", numbered(1), if_exists="overwrite", metadata={"v": 2})
    before = contents(tmp_path)
    with raises(rs.ExistsError) as caught:
        rs.RecordWriter(tmp_path / "t", shard_records=2, if_exists="resume", metadata={"v": 3})
    assert differences(caught.value) == {("metadata", "v"): ("2", "3")}
    assert contents(tmp_path) == before


def test_shards_under_a_damaged_journal_are_not_discarded_unasked(tmp_path):
    stop_after(tmp_path / "t", numbered(3))
    flip(tmp_path / "_t.partial" / "journal", 3)
    before = contents(tmp_path)
    with pytest.raises(rs.ExistsError, match="damaged journal"):
        rs.RecordWriter(tmp_path / "t")
    assert contents(tmp_path) == before


def test_a_lone_file_does_not_discard_the_shards_of_its_name(tmp_path):
    stop_after(tmp_path / "t", numbered(3))
    with pytest.raises(rs.ExistsError, match="1 finished shard"):
        rs.TFRecordWriter(tmp_path / "t")


def test_fast_forward_after_a_caught_refusal(tmp_path):
    with pytest.raises(KeyError), rs.RecordWriter(tmp_path / "t", shard_records=2) as writer:
        writer.write({"id": 0})
        with pytest.raises(rs.RecordError):
            writer.write({"id": "bad"})
        writer.write({"id": 2})
        raise KeyError
    writer = rs.RecordWriter(tmp_path / "t", shard_records=2, if_exists="resume")
    with pytest.raises(rs.UsageError, match="continued after a call had raised"), writer:
        writer.fast_forward()
