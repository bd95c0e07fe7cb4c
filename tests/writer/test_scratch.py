"""A format's scratch bytes come back intact, wherever they were kept, and leave nothing behind."""

import os
from unittest import mock

import pytest

import recstream as rs
from recstream._commit.manifest import DATA
from recstream._formats import resolving
from recstream._formats.tfrecord.format import TFRecord
from support.damage import flip
from support.jobs import stopped
from support.running import contents, write

RECORDS = [bytes([n]) * 9_000 for n in range(40)]


class Delayed(TFRecord):
    """Keeps an entire shard in its scratch file until the end."""

    def open_shard(self, shard):
        scratch = shard.scratch("later")

        def finish():
            sink = shard.sink(DATA)
            assert sum(map(len, scratch.pieces())) == scratch.size
            for piece in scratch.pieces():
                sink.write(bytes(piece))
            return {DATA: sink.finish()}

        def append(block, start, stop):
            scratch.write(block.view(start, stop))

        return mock.NonCallableMock(append=append, finish=finish, save=lambda: None)


def delayed():
    return mock.patch.object(resolving, "DEFAULT", Delayed())


def one_by_one(count):
    def feed(writer):
        for record in RECORDS[:count]:
            writer.write(record)
            writer.flush()

    return feed


@pytest.mark.parametrize("done", [3, 8, 21, 30])
def test_a_checkpoint_has_them(tmp_path, done):
    write(tmp_path / "plain/t", RECORDS, shard_records=25)
    options = {"shard_records": 25, "checkpoint_seconds": 0, "if_exists": "resume"}
    with delayed():
        stopped(tmp_path / "out/t", one_by_one(done), **options)
        assert ("_t.partial/00000.later" in contents(tmp_path / "out")) == (8 <= done < 25)
        assert write(tmp_path / "out/t", RECORDS, **options).stats.resumed == done
    assert contents(tmp_path / "out") == contents(tmp_path / "plain")


def test_in_a_store_and_in_a_dry_run(tmp_path, objects):
    size = write(tmp_path / "plain/t", RECORDS).stats.bytes_written
    with delayed():
        write("objects://bucket/t", RECORDS, spool_dir=tmp_path / "spool")
        assert write(tmp_path / "dry/t", RECORDS, dry_run=True).stats.bytes_written == size
    assert list(rs.open("objects://bucket/t", parse=False)) == RECORDS
    assert (sorted(os.listdir(tmp_path)), os.listdir(tmp_path / "spool")) == (
        ["plain", "spool"],
        [],
    )


def test_changed_bytes_are_never_published(tmp_path):
    with delayed():
        writer = rs.RecordWriter(tmp_path / "t")
    one_by_one(40)(writer)
    flip(tmp_path / "_t.partial/00000.later", 100)
    with pytest.raises(OSError, match=r"00000\.later"):
        writer.close()
    assert not rs.is_complete(tmp_path / "t")
