"""How a writer verifies its staging folder and files, in cases too large for `test_meddling`."""

import errno
import os
import shutil

import pytest

import recstream as rs
from recstream import _platform
from recstream._commit import journal
from support.jobs import convert, interrupt, published
from support.meddling import later, other_bytes, replace, rewrite
from support.parts import expected, labels, write_and_merge, write_parts
from support.running import contents, names, numbered, write
from support.systems import POSIX_ONLY

pytestmark = [POSIX_ONLY, pytest.mark.usefixtures("quick_syncs")]
LARGE = [bytes([number + 1]) * 200_000 for number in range(4)]


def stopped(path, payloads, **options):
    with pytest.raises(KeyError), rs.RecordWriter(path, shard_records=1, **options) as writer:
        writer.write_many(payloads)
        raise KeyError


def test_large_shards_are_not_read_by_a_commit_a_resume_or_a_merge(tmp_path, faults):
    stopped(tmp_path / "t", LARGE[:2])
    assert write(tmp_path / "t", LARGE, shard_records=1, if_exists="resume").stats.resumed == 2
    for number in range(2):
        write(tmp_path / "t", LARGE, part=(number, 2), if_exists="overwrite")
    assert rs.merge(tmp_path / "t").records == 8
    read = {name for call, name in faults.log if call == "read"}
    assert read == {"journal", "manifest", "_t.manifest.json", "receipt"}


@pytest.mark.parametrize("harm", [replace, rewrite])
@pytest.mark.parametrize("moment", ["close", "resume", "merge"])
def test_a_large_shard_with_other_bytes(tmp_path, harm, moment):
    def meddle():
        harm(next(tmp_path.glob("_t.partial/**/00001.data")))

    write(tmp_path / "t", [b"old"])
    old = published(tmp_path)
    options = {"shard_records": 1, "part": (0, 1) if moment == "merge" else None}
    if moment == "resume":
        stopped(tmp_path / "t", LARGE, if_exists="overwrite")
        meddle()
    else:
        with pytest.raises(rs.IncompleteError, match="data no longer has the bytes"):
            with rs.RecordWriter(tmp_path / "t", if_exists="overwrite", **options) as writer:
                writer.write_many(LARGE)
                writer.flush()
                if moment == "close":
                    meddle()
            meddle()
            rs.merge(tmp_path / "t")
    assert published(tmp_path) == old
    writer = write(tmp_path / "t", LARGE, if_exists="resume", **options)
    assert writer.stats.resumed == (0 if moment == "merge" else 1)
    if moment == "merge":
        rs.merge(tmp_path / "t")
    assert list(rs.open(tmp_path / "t")) == LARGE


def test_a_staging_that_was_copied_is_read_once_and_kept(tmp_path, faults):
    stopped(tmp_path / "a/t", LARGE[:2])
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    for path in tmp_path.glob("b/_t.partial/*.data"):
        later(path)
    faults.log.clear()
    assert write(tmp_path / "b/t", LARGE, shard_records=1, if_exists="resume").stats.resumed == 2
    read = [name for call, name in faults.log if call == "read" and name.endswith(".data")]
    assert read == ["00000.data", "00001.data"]


@pytest.mark.parametrize(
    ("harm", "amid_a_write"),
    [
        (lambda path: os.truncate(path, path.stat().st_size - 1), False),
        (lambda path: os.truncate(path, 5), True),
        (replace, False),
        (os.remove, False),
    ],
    ids=["cut by a byte", "cut just before a write", "replaced", "removed"],
)
def test_the_open_shard_is_harmed(tmp_path, faults, harm, amid_a_write):
    """The next write restores a truncated file to its full size."""
    path = tmp_path / "_t.partial/00000.data"

    def before(call, name):
        if (call, name) == ("pwritev", path.name):
            faults.heal()
            harm(path)

    with (
        pytest.raises(rs.IncompleteError, match=r"00000\.data .*Nothing was published"),
        rs.RecordWriter(tmp_path / "t", memory="8MB") as writer,
    ):
        writer.write_many(LARGE * 2)
        writer.flush()
        if amid_a_write:
            faults.before = before
        else:
            harm(path)
        writer.write_many(LARGE * 2)
    assert not names(tmp_path)


def test_a_file_that_is_swapped_for_one_of_its_size_while_it_is_open(tmp_path, faults):
    def before(call, name):
        if (call, name) == ("fsync", "00000.data"):
            replace(tmp_path / "_t.partial" / name)

    faults.before = before
    with pytest.raises(rs.IncompleteError, match="no longer has the bytes"):
        write(tmp_path / "t", LARGE)


@pytest.mark.parametrize("locks", ["the folder was removed", "there are none"])
@pytest.mark.parametrize("second_ends", ["before", "after"])
def test_two_writers_of_one_path(tmp_path, monkeypatch, locks, second_ends):
    def start(records, **options):
        writer = rs.RecordWriter(tmp_path / "out/t", shard_records=2, **options)
        writer.write_many(records)
        writer.flush()
        return writer

    if locks == "there are none":
        monkeypatch.setattr(_platform, "lock", lambda descriptor, shared: True)
    first = start(numbered(5))
    if locks == "the folder was removed":
        shutil.rmtree(tmp_path / "out")
    second = start(numbered(5, 50), if_exists="overwrite")
    if second_ends == "before":
        second.close()
    before = contents(tmp_path)
    with pytest.raises(rs.IncompleteError, match="took it over") as caught:
        first.close()
    first.abort()
    assert "kept" not in str(caught.value) and contents(tmp_path) == before
    second.close()
    assert list(rs.open(tmp_path / "out/t")) == numbered(5, 50)


def test_a_cleaner_takes_the_lock_and_the_claim_alone(tmp_path):
    with rs.RecordWriter(tmp_path / "t", shard_records=2) as writer:
        writer.write_many(numbered(5))
        writer.flush()
        for path in [tmp_path / "_t.partial/lock", *tmp_path.glob("_t.partial/owner-*")]:
            path.unlink()
    assert list(rs.open(tmp_path / "t")) == numbered(5) and len(names(tmp_path)) == 4


@pytest.mark.parametrize("harm", [os.remove, lambda path: os.truncate(path, 9), replace, rewrite])
def test_a_live_writer_mends_its_journal(tmp_path, harm):
    write(tmp_path / "t", numbered(1, 9))
    options = {"shard_records": 2, "if_exists": "overwrite"}
    with pytest.raises(KeyError), rs.RecordWriter(tmp_path / "t", **options) as writer:
        for start in (0, 2):
            writer.write_many(numbered(2, start))
            writer.flush()
            harm(tmp_path / "_t.partial/journal")
        raise KeyError
    assert (
        write(tmp_path / "t", numbered(5), shard_records=2, if_exists="resume").stats.resumed == 4
    )


@pytest.mark.parametrize(
    ("order", "kept"),
    [
        ([0, 1, 2, 3, 4, 0, 1, 2, 3, 4], 8),
        ([0, 1, 2, 2, 3, 4], 3),
        ([0, 1, 2, 4], 3),
        ([0, 1, 3, 2, 4], 0),
        ([0, 2, 3, 4], 0),
    ],
    ids=["twice", "a line twice", "a line lost", "swapped", "no settings"],
)
def test_a_journal_counts_as_far_as_its_lines_are_in_order(tmp_path, order, kept):
    convert(tmp_path / "clean", "tfrecord", "error", count=11)
    interrupt(tmp_path / "out", "tfrecord", "error", after=9)
    path = tmp_path / "out/_t.partial/journal"
    entries = journal.decode(path.read_bytes())
    path.write_bytes(journal.encode([entries[number] for number in order]))
    assert convert(tmp_path / "out", "tfrecord", "resume", count=11).stats.resumed == kept
    assert contents(tmp_path / "out") == contents(tmp_path / "clean")


@pytest.mark.parametrize("stop", ["t-00001-of-00003", "t-00000-of-00003", "_t.manifest.json"])
@pytest.mark.parametrize("proofs", ["recorded", "as the first release left it"])
def test_a_commit_that_was_cut_short_and_then_lost_a_file(tmp_path, faults, stop, proofs):
    """The old shards have the same names and sizes, so only their bytes tell them apart."""

    def job(start, if_exists):
        return write(tmp_path / "t", numbered(3, start), shard_records=1, if_exists=if_exists)

    job(10, "error")
    old = contents(tmp_path)
    faults.fail("replace", stop, errno.EIO)
    with pytest.raises(OSError, match="only its publishing"):
        job(20, "overwrite")
    faults.heal()
    (tmp_path / "_t.partial/00002.data").unlink()
    if proofs != "recorded":
        entries = journal.decode((path := tmp_path / "_t.partial/journal").read_bytes())
        path.write_bytes(journal.encode([*entries[:-1], {"commit": entries[-1]["commit"]}]))
    with (
        pytest.raises(KeyError),
        rs.RecordWriter(tmp_path / "t", shard_records=1, if_exists="resume"),
    ):
        raise KeyError
    assert published(tmp_path) == old and rs.is_complete(tmp_path / "t")
    assert job(20, "resume").stats.resumed == 2
    assert list(rs.open(tmp_path / "t")) == numbered(3, 20) and len(names(tmp_path)) == 4


def test_parts_that_were_told_to_overwrite_do_so_without_their_mark(tmp_path):
    write_and_merge(tmp_path, shift=100)
    write_parts(tmp_path, if_exists="overwrite")
    (tmp_path / "_t.partial/parts/replaces").unlink()
    rs.merge(tmp_path / "t")
    assert labels(tmp_path) == expected()


def test_a_shared_attachment_is_not_touched(tmp_path):
    inodes = set()
    for name in ("train", "val"):
        with rs.RecordWriter(tmp_path / name) as writer:
            writer.write(b"")
            writer.attach("labels.txt", "cat")
        inodes.add((tmp_path / "labels.txt").stat().st_ino)
    assert len(inodes) == 1 and rs.verify(tmp_path).ok


def test_a_file_that_an_attachment_replaces_comes_back_with_the_old_dataset(tmp_path, faults):
    def before(call, name):
        if (call, name) == ("replace", "_t.manifest.json") and not (tmp_path / name).exists():
            faults.heal()
            rewrite(tmp_path / "_t.partial/manifest")

    write(tmp_path / "t", [b"old"])
    (tmp_path / "notes").write_bytes(other_bytes(b"new"))
    old, faults.before = contents(tmp_path), before
    with (
        pytest.raises(rs.IncompleteError, match="Nothing was published"),
        rs.RecordWriter(tmp_path / "t", if_exists="overwrite") as writer,
    ):
        writer.write(b"new")
        writer.attach("notes", b"new")
    assert published(tmp_path) == old
