"""Parts that are repeated, resumed or overwritten, and other writers that meet them."""

import errno
from concurrent.futures import ThreadPoolExecutor

import pytest

import recstream as rs
from support.jobs import EVERY_FORMAT, convert, inputs
from support.parts import (
    expected,
    interrupt_part,
    labels,
    write_and_merge,
    write_part,
    write_parts,
    writer_of,
)
from support.running import contents, names

EVERY_WAY = pytest.mark.parametrize("if_exists", ["error", "overwrite", "resume"])


def clean(tmp_path, format="tfrecord"):
    write_and_merge(tmp_path / "clean", format)
    return contents(tmp_path / "clean")


@EVERY_FORMAT
def test_a_part_resumes(tmp_path, format):
    interrupt_part(tmp_path / "out", 0, format)
    first = write_parts(tmp_path / "out", format, if_exists="resume")
    assert [writer.stats.resumed for writer in first] == [4, 0, 0]
    for _ in ("finished", "merged"):
        again = write_parts(tmp_path / "out", format, if_exists="resume")
        assert [writer.stats.resumed for writer in again] == [8, 0, 4]
        assert [[e.position for e in writer.rejects()] for writer in again] == [[1, 5], [], [1]]
        rs.merge(tmp_path / "out/t")
    assert contents(tmp_path / "out") == clean(tmp_path, format)


@pytest.mark.parametrize("state", [interrupt_part, write_part, lambda p, _: write_and_merge(p)])
def test_resume_refuses_other_inputs_or_settings(tmp_path, state):
    state(tmp_path, 0)
    with pytest.raises(FileExistsError, match="another source"):
        write_part(tmp_path, 0, shift=50, if_exists="resume")
    with pytest.raises(FileExistsError, match="other settings"):
        write_part(tmp_path, 0, metadata={"v": 2}, if_exists="resume")
    assert write_part(tmp_path, 0, if_exists="resume").stats.resumed


@EVERY_WAY
def test_twins_at_once_are_harmless(tmp_path, if_exists):
    wanted = clean(tmp_path)
    for round_ in range(10):
        out = tmp_path / str(round_)
        interrupt_part(out, 0)
        with ThreadPoolExecutor(6) as pool:
            runs = [
                pool.submit(write_part, out, n, if_exists=if_exists) for n in (0, 0, 0, 1, 2, 2)
            ]
            assert all(run.result(30) for run in runs)
        rs.merge(out / "t")
        assert contents(out) == wanted and "_t.partial" not in names(out)


@EVERY_WAY
def test_a_twin_that_ends_after_the_merge_leaves_nothing(tmp_path, if_exists):
    with writer_of(tmp_path / "out", 0, if_exists=if_exists) as late:
        late.write_many(inputs(8))
        write_and_merge(tmp_path / "out", if_exists=if_exists)
    assert contents(tmp_path / "out") == clean(tmp_path)
    assert "_t.partial" not in names(tmp_path / "out")
    assert [error.position for error in late.rejects()] == [1, 5]


def test_overwriting_waits_for_the_merge_and_a_resume_does_not_take_the_old_dataset(tmp_path):
    write_and_merge(tmp_path, shift=100)
    with pytest.raises(FileExistsError, match="overwrite"):
        write_part(tmp_path, 0)
    interrupt_part(tmp_path, 0, if_exists="overwrite")
    write_parts(tmp_path, if_exists="resume")
    assert labels(tmp_path) == expected(100)
    rs.merge(tmp_path / "t")
    assert labels(tmp_path) == expected() and rs.verify(tmp_path / "t").ok


def test_an_overwrite_that_fails_withdraws_the_stale_part(tmp_path):
    write_parts(tmp_path, shift=100)
    interrupt_part(tmp_path, 0, if_exists="overwrite")
    with pytest.raises(rs.IncompleteError, match="part 0 is missing"):
        rs.merge(tmp_path / "t")


def test_abort_discards_only_its_own_attempt(tmp_path):
    writer_of(tmp_path, 0).abort()
    assert not names(tmp_path)
    write_parts(tmp_path)
    before, writer = contents(tmp_path), writer_of(tmp_path, 0)
    writer.write_many(inputs(7))
    writer.flush()
    writer.abort()
    assert contents(tmp_path) == before


def test_a_single_writer_among_parts(tmp_path):
    with writer_of(tmp_path, 0), pytest.raises(FileExistsError) as busy:
        convert(tmp_path, "tfrecord", "overwrite")
    assert busy.value.errno == errno.EBUSY
    for if_exists in ("error", "resume"):
        with pytest.raises(FileExistsError, match=r"with parts in .*merge"):
            convert(tmp_path, "tfrecord", if_exists)
    convert(tmp_path, "tfrecord", "overwrite")
    assert "_t.partial" not in names(tmp_path)
    with pytest.raises(FileExistsError, match="by one writer"):
        write_part(tmp_path, 0, if_exists="resume")
    with rs.RecordWriter(tmp_path / "u/t", total=0), pytest.raises(OSError, match="another writer"):
        write_part(tmp_path / "u", 0, if_exists="overwrite")


def test_a_dry_run_of_a_part_stores_nothing(tmp_path):
    write_part(tmp_path, 0)
    before = contents(tmp_path)
    assert write_part(tmp_path, 2, dry_run=True).stats.records == 3
    assert contents(tmp_path) == before
